// `slice`: keeps a range of each of the frame's axes, as in NumPy.
#include <fmt/core.h>

#include <algorithm>

#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/common/pair_lists.hpp"

namespace spectrad::stages {
namespace {

constexpr const char* ranges_expected = "a start and a stop for each axis, such as [[100, 200]]";

class Slice final : public Stage {
 public:
  explicit Slice(const StageOptions& options) {
    const auto bound = [](const Setting& setting) -> std::optional<Count> {
      if (setting.kind == Setting::Kind::empty) return std::nullopt;
      return as_integer(setting, -limits::frame_samples, limits::frame_samples);
    };
    for (const Setting& pair : pairs_in(options.require("ranges"), ranges_expected))
      ranges_.push_back({bound(pair.children[0]), bound(pair.children[1])});
  }

  void lower(Lowering& chain) const override {
    std::vector<AxisState>& axes = chain.signal().axes;
    if (ranges_.size() > axes.size())
      chain.refuse(fmt::format("{} axes for its ranges", ranges_.size()));
    for (int index = 0; index < std::ssize(ranges_); ++index) {
      const Range kept = ranges_[index].within(axes[index].axis.size);
      if (kept.count <= 0)
        chain.refuse(fmt::format("a range that keeps something of axis {}", index));
      if (kept.count == axes[index].axis.size) continue;
      chain.add(step::Slice{index, kept});
      if (axes[index].slice(kept)) continue;
      chain.remarks().warnings.emplace_back(
          "the slice runs from positive into negative frequencies, so its axis gives bin numbers; "
          "put shift before slice to keep frequencies");
    }
  }

  bool keeps_plain_noise(const Signal& input) const override { return input.has_spectrum(); }

 private:
  struct Bounds {
    std::optional<Count> start;
    std::optional<Count> stop;

    Range within(Count size) const {
      const auto place = [size](Count index) {
        return std::clamp<Count>(index < 0 ? index + size : index, 0, size);
      };
      const Count first = place(start.value_or(0));
      return {first, place(stop.value_or(size)) - first};
    }
  };

  std::vector<Bounds> ranges_;
};

}  // namespace

void add_slice(StageKinds& kinds) {
  kinds.push_back({"slice",
                   "Keeps a range of each axis of the frame.",
                   {{.name = "ranges",
                     .type = pair_list_type(ranges_expected),
                     .help = "As in NumPy: a negative index counts from the end, and ~ is open.",
                     .is_required = true}},
                   maker_of<Slice>()});
}

}  // namespace spectrad::stages
