// `histogram`: how often each value has had each level, as an analyser's persistence view shows it.
#include <cmath>

#include "pipeline/stages/common/levels.hpp"
#include "pipeline/stages/common/reduction_options.hpp"
#include "pipeline/stages/histogram/arguments.hpp"

namespace spectrad::stages {
namespace {

constexpr const char* level_range_expected =
    "the lowest level and the highest, such as [-120, -20]";

const Setting& end_of_range(const Options& options, std::size_t index) {
  const Setting& range = options.require("range");
  if (range.kind != Setting::Kind::list || range.children.size() != 2)
    range.expected(level_range_expected);
  return range.children[index];
}

class Histogram final : public Stage {
 public:
  explicit Histogram(const StageOptions& options)
      : length_(read_reduction_length(options)),
        low_(end_of_range(options, 0)),
        high_(end_of_range(options, 1)),
        bins_(options.integer("bins")) {
    if (!std::isnormal(high_.value - low_.value) || low_.value > high_.value)
      options.require("range").expected(level_range_expected);
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (signal.complex) chain.refuse("real values: put power or magnitude before it");
    if (std::ssize(signal.axes) == limits::frame_axes) chain.refuse("room for one more axis");
    const double low = low_.in_unit_of(signal);
    const double span = high_.in_unit_of(signal) - low;
    const double step = span / static_cast<double>(bins_);
    signal.axes.insert(signal.axes.begin(),
                       AxisState{{"level", signal.unit, bins_, low + step / 2, step}});
    chain.reduce_with({.name = "count_levels",
                       .shape = signal.shape(),
                       .arguments = pack(LevelBins{low, static_cast<double>(bins_) / span, bins_}),
                       .folds = true,
                       .normalises = true},
                      length_);
    chain.add(Routine{.name = "give_counts",
                      .shape = signal.shape(),
                      .reads_any_source = true,
                      .normalises = true});
    signal.lose_phase();
    signal.quantity = Quantity::magnitude;
    signal.unit = "frames";
  }

  bool reduces() const override { return true; }

 private:
  ReductionLength length_;
  Level low_;
  Level high_;
  Count bins_;
};

}  // namespace

void add_histogram(StageKinds& kinds) {
  using namespace value_type;
  kinds.push_back(
      {"histogram", "Counts the frames in which each value has each level, along a new first axis.",
       reduction_options() +
           OptionTable{
               {.name = "range",
                .type = {level_range_expected, R"({"type":"array"})"},
                .help = "In the unit of the values. Those outside it count in the end bins.",
                .is_required = true},
               {"bins", integer(1, 1 << 16), "100", "How many bins the range has."}},
       maker_of<Histogram>()});
}

}  // namespace spectrad::stages
