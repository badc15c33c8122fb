// `quantize`: rounds values to small signed integers.
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

class Quantize final : public Stage {
 public:
  explicit Quantize(const StageOptions& options)
      : bits_(static_cast<int>(options.integer("bits"))),
        gain_(as_positive(options.value("gain"))),
        dithers_(options.flag("dither")) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (signal.complex && std::ssize(signal.axes) == limits::frame_axes)
      chain.refuse("room for one more axis, which holds the two parts of a complex integer");
    chain.check_constant(gain_, "the gain of quantize", "a gain nearer to 1");
    Operation rounding{
        .kind = dithers_ ? Operation::Kind::dither_and_round : Operation::Kind::round,
        .factor = gain_,
        .offset = static_cast<double>((1 << (bits_ - 1)) - 1)};
    for (Count axis = std::ssize(signal.axes), stride = 1; dithers_ && axis-- > 0;
         stride *= signal.axes[axis].axis.size)
      rounding.table.strides[axis] = stride;
    chain.add(step::Apply{rounding});
    signal.integer_bits = bits_;
    signal.unit = "counts";
  }

 private:
  int bits_;
  double gain_;
  bool dithers_;
};

}  // namespace

void add_quantize(StageKinds& kinds) {
  kinds.push_back(
      {"quantize",
       "Rounds each real and imaginary part to a signed integer, and counts those that it clips.",
       {{"bits", value_type::integer(2, 16), "8",
         "The integers' width: with 8, they run from -127 to 127."},
        {.name = "gain",
         .type = value_type::number(),
         .default_value = "1",
         .help = "What the values are multiplied by first.",
         .is_live = true},
        {"dither", value_type::flag(), "false",
         "Adds even noise of one step before rounding, so that weak signals keep their mean."}},
       maker_of<Quantize>()});
}

}  // namespace spectrad::stages
