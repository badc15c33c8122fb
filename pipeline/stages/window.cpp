// `window`: tapers the frame before a transform.
#include <algorithm>
#include <array>

#include "pipeline/stages/common/axes_option.hpp"
#include "pipeline/stages/common/window_shapes.hpp"

namespace spectrad::stages {
namespace {

class Window final : public Stage {
 public:
  explicit Window(const StageOptions& options)
      : shape_(read_window_shape(options.value("name"), options.find("beta"))),
        axes_(read_axes(options)) {}

  void lower(Lowering& chain) const override {
    chain.along(axes_, [&](const std::vector<int>& axes) {
      for (const int index : axes) {
        AxisState& state = chain.signal().axes[index];
        const Count size = state.axis.size;
        const Values& weights =
            weights_.at(index).get(size, [&] { return share(make_window(shape_, size)); });
        state.taper = state.taper ? times(*state.taper, *weights) : weights;
        chain.check_constant(std::ranges::max(*weights),
                             "the factor of a window, or of the scaling of power or cross",
                             "another window or scaling");
        chain.add(weigh(index, weights));
      }
    });
  }

  bool keeps_plain_noise(const Signal& input) const override { return !input.has_spectrum(); }

 private:
  static Values times(std::vector<double> taper, const std::vector<double>& weights) {
    std::ranges::transform(taper, weights, taper.begin(), std::multiplies{});
    return share(std::move(taper));
  }

  WindowShape shape_;
  AxisNames axes_;
  std::array<Memo<Count, Values>, limits::frame_axes> weights_;  // By the axis's size.
};

}  // namespace

void add_window(StageKinds& kinds) {
  OptionTable options = window_shape_options();
  options.push_back(axes_option("The axes to taper; by default all of the frame's."));
  kinds.push_back({"window", "Multiplies the frame by a periodic window.", std::move(options),
                   maker_of<Window>()});
}

}  // namespace spectrad::stages
