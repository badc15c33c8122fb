// `fold`: the mean in each bin of the phase of a pulsar, or of a switched noise source.
#include <fmt/core.h>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/reduction_options.hpp"
#include "pipeline/stages/fold/polyco.hpp"

namespace spectrad::stages {
namespace {

class Fold final : public Stage {
 public:
  explicit Fold(const StageOptions& options) : length_(read_reduction_length(options)) {
    folding_.bins = options.integer("bins");
    const Setting& model = options.one_of({"period", "polyco"});
    if (model.key == "polyco") {
      if (const Setting* epoch = options.find("epoch")) epoch->refuse("a polyco has its own epoch");
      polyco_ = {share(read_polyco(model, options.file("polyco"), folding_)),
                 DeviceTable::Storage::dual};
    } else {
      folding_.period = as_seconds(model);
      if (folding_.period <= 0) model.expected("a time above 0");
      folding_.origin = as_moment(options.value("epoch"));
    }
    if (const Setting* blank = options.find("blank")) {
      blank_ = as_seconds(*blank);
      if (*blank_ < 0) blank->expected("a time from 0 up");
    }
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (folding_.spans > 0 && !signal.timing.sample_rate.is_known())
      chain.refuse("the stream's sample_rate for a polyco");
    if (folding_.origin.is_utc != 0) chain.remarks().needs_utc = true;
    PhaseFolding folding = folding_;
    folding.sample_rate = signal.timing.sample_rate;
    const double extent = take_time_axis(chain, folding) / folding.sample_rate;
    if (std::ssize(signal.axes) == limits::frame_axes) chain.refuse("room for one more axis");
    if (blank_) {
      // Its first and last sample have to lie in the bin. A quarter of a sample allows for
      // rounding.
      folding.blank_after_start = *blank_ + extent / 2 - 0.75 / folding.sample_rate;
      folding.blank_before_end = extent / 2 - 0.25 / folding.sample_rate;
      if (*blank_ + extent > (1 + 1e-9) * folding.period / static_cast<double>(folding.bins))
        chain.refuse(
            "bins that are longer than blank and a frame together, or all frames would be left "
            "out");
    }
    signal.axes.insert(signal.axes.begin(), AxisState{{"phase", "", folding.bins, 0,
                                                       1 / static_cast<double>(folding.bins)}});
    chain.reduce_with({.name = "fold",
                       .shape = signal.shape(),
                       .complex = signal.complex,
                       .channels = {1, 2},
                       .arguments = pack(folding),
                       .tables = {polyco_},
                       .folds = true},
                      length_);
  }

  bool reduces() const override { return true; }

 private:
  // If the frame's first axis is time, each place along it has a phase of its own, and the axis
  // goes. Returns the samples that one place stands for.
  static double take_time_axis(Lowering& chain, PhaseFolding& folding) {
    Signal& signal = chain.signal();
    const Timing& timing = signal.timing;
    const auto span = static_cast<double>(timing.span);
    folding.first = (span - 1) / 2 + timing.off_centre;
    if (signal.axes.empty() || signal.axes.front().axis.name != "time")
      return span - 2 * std::abs(timing.off_centre);
    const Axis time = signal.axes.front().axis;
    if (!time.is_even() || time.roll != 0)
      chain.refuse("a first axis of time that is even and in order");
    signal.axes.erase(signal.axes.begin());
    folding.places = time.size;
    folding.step = time.step * folding.sample_rate;
    const double length = folding.step * static_cast<double>(time.size - 1);
    if (!chain.reads_samples()) {
      folding.first -= length / 2;
      return span - length;
    }
    folding.first = time.start * folding.sample_rate + (folding.step - 1) / 2;
    return folding.step;
  }

  ReductionLength length_;
  PhaseFolding folding_;
  DeviceTable polyco_;
  std::optional<double> blank_;
};

}  // namespace

void add_fold(StageKinds& kinds) {
  using namespace value_type;
  OptionTable length = reduction_options();
  length.front().is_required = false;
  length.front().default_value = "all";
  kinds.push_back(
      {"fold", "The mean in each bin of phase, along a new first axis.",
       OptionTable{{"period", number(), "", "The time of one turn, in seconds or with a unit."},
                   {"polyco", text_file(), "",
                    "In place of period, a file of TEMPO's that predicts the phase."},
                   {"bins", integer(1, 1 << 20), "64", "How many bins a turn has."},
                   {"epoch", moment_type(), "0", "When the phase is 0."},
                   {"blank", number(), "",
                    "Leaves out frames that begin within this time of a bin's start, or reach past "
                    "its end."}} +
           length,
       maker_of<Fold>()});
}

}  // namespace spectrad::stages
