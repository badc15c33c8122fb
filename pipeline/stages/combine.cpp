// `combine`: beams, each of which is a weighted sum of all the channels.
#include <fmt/core.h>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

class Combine final : public Stage {
 public:
  explicit Combine(const StageOptions& options) : weights_(options.file("file").array) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    const std::vector<Count>& shape = weights_.shape;
    const Count bins = signal.axes.empty() ? 1 : signal.axes.back().axis.size;
    if (shape.size() < 2 || shape.size() > 3 || shape[1] != signal.channels() ||
        (shape.size() == 3 && shape[2] != bins && shape[2] != 1)) {
      chain.refuse(
          fmt::format("weights of shape [beams, {0}] or [beams, {0}, {1}]; its table is {2}",
                      signal.channels(), bins, format_shape(shape)));
    }
    Routine product = matrix_product(signal.grid(), weights_);
    if (chain.precision() == Precision::single && product.gain > std::numeric_limits<float>::max())
      chain.refuse("precision: double for weights as large as its");
    chain.check_constant(product.gain, "the largest weight of combine", "numbers nearer to 1");

    for (const AxisState& state : signal.channel_axes) signal.lose_scaling_of(state, "combine");
    if (weights_.complex && !signal.complex) signal.quantity = Quantity::amplitude;
    signal.channel_axes = {{beam_axis(chain, shape[0])}};
    signal.channel_names.clear();
    chain.add(std::move(product));
  }

  bool keeps_plain_noise(const Signal& input) const override {
    return input.quantity == Quantity::amplitude;
  }

 private:
  // If the channels all lie in one subband, so does each beam.
  static Axis beam_axis(Lowering& chain, Count beams) {
    const std::vector<double> frequencies = chain.signal().channel_frequencies();
    if (frequencies.empty()) return {"beam", "", beams};
    if (std::ranges::count(frequencies, frequencies.front()) == std::ssize(frequencies))
      return Axis::uneven("beam", "Hz", std::vector(beams, frequencies.front()));
    chain.remarks().warnings.emplace_back(
        "combine adds up channels of different frequencies, so its axis counts from each one's "
        "centre; put join before it to keep the subbands apart");
    return {"beam", "", beams};
  }

  Array weights_;
};

}  // namespace

void add_combine(StageKinds& kinds) {
  kinds.push_back({"combine",
                   "Forms beams: each is the sum of all the channels, times their weights.",
                   {{.name = "file",
                     .type = value_type::array_file(),
                     .help = "The weights, as [beams, channels] or [beams, channels, bins]; they "
                             "are not conjugated.",
                     .is_required = true,
                     .is_live = true}},
                   maker_of<Combine>()});
}

}  // namespace spectrad::stages
