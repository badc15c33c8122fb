// `reshape`: gives the frame another shape, as in NumPy.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

class Reshape final : public Stage {
 public:
  explicit Reshape(const StageOptions& options) {
    const Setting& sizes = options.require("shape");
    for (const Setting& size : shape_sizes(sizes))
      shape_.push_back(as_integer(size, -1, limits::whole_frame_samples));
    if (std::ranges::count(shape_, 0) > 0 || std::ranges::count(shape_, -1) > 1)
      sizes.refuse("a shape has sizes from 1 up, and perhaps one -1 for what is left");
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    const Count elements = Form{signal.shape()}.elements();
    std::vector<Count> shape = shape_;
    Count left = elements;
    for (const Count size : shape) {
      if (size > 0) left = left % size == 0 ? left / size : 0;
    }
    const auto open = std::ranges::find(shape, -1);
    if (left == 0 || (open == shape.end() && left != 1)) {
      chain.refuse(fmt::format("a shape of {} values in all, which {} is not", elements,
                               format_shape(shape_)));
    }
    if (open != shape.end()) *open = left;
    if (!reshape_axes(signal.axes, shape)) signal.hides_scaling = "reshape";
    chain.add(step::Reshape{shape});
  }

 private:
  std::vector<Count> shape_;  // One size may be -1.
};

}  // namespace

void add_reshape(StageKinds& kinds) {
  kinds.push_back({"reshape",
                   "Gives the frame another shape, of at most three axes.",
                   {{.name = "shape",
                     .type = value_type::list_of(value_type::number(), "a list of sizes"),
                     .help = "The new sizes, of which one may be -1 for what is left.",
                     .is_required = true}},
                   maker_of<Reshape>()});
}

}  // namespace spectrad::stages
