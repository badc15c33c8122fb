// `shift`: NumPy's fftshift and ifftshift.
#include <algorithm>

#include "pipeline/stages/common/axes_option.hpp"

namespace spectrad::stages {
namespace {

class Shift final : public Stage {
 public:
  explicit Shift(const StageOptions& options)
      : axes_(read_axes(options)), inverse_(options.flag("inverse")) {}

  void lower(Lowering& chain) const override {
    if (axes_.empty() && !chain.signal().has_spectrum())
      chain.refuse("a spectrum from fft, or else its axes named, as in shift: {axes: [0]}");
    chain.along(axes_, [&](const std::vector<int>& axes) {
      for (const int index : axes) {
        AxisState& state = chain.signal().axes[index];
        if (axes_.empty() && !state.full) continue;
        const Count distance = (state.axis.size + (inverse_ ? 1 : 0)) / 2;
        chain.add(step::Roll{index, distance});
        state.roll(distance);
      }
    });
  }

  bool keeps_plain_noise(const Signal& input) const override { return input.has_spectrum(); }

 private:
  AxisNames axes_;
  bool inverse_;
};

}  // namespace

void add_shift(StageKinds& kinds) {
  kinds.push_back(
      {"shift",
       "Puts a two-sided spectrum in the order of its frequencies, as numpy.fft.fftshift.",
       {axes_option("The axes to shift; by default those that hold a whole two-sided spectrum."),
        {"inverse", value_type::flag(), "false", "Undoes a shift, as ifft needs."}},
       maker_of<Shift>()});
}

}  // namespace spectrad::stages
