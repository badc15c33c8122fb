// A chain while it is being planned: the signal as the stages so far have left it, and the steps
// that they have added. The planner gives it to each stage in turn.
#pragma once

#include <chrono>
#include <functional>
#include <variant>

#include "pipeline/graph/product_plan.hpp"
#include "pipeline/graph/remarks.hpp"
#include "pipeline/graph/signal.hpp"

namespace spectrad {

// An axis as a user names it. A number counts the frame's axes from 0, or from the last if it is
// negative. A name may also be that of a channel axis.
using AxisName = std::variant<Count, std::string>;
using AxisNames = std::vector<AxisName>;

struct AxisPlace {
  bool is_of_channels = false;
  int index = 0;  // In `Signal::channel_axes`, or else in `Signal::axes`.

  bool operator==(const AxisPlace&) const = default;
};

// How many frames make one result of a reduction.
struct ReductionLength {
  std::variant<Count, std::chrono::duration<double>> length = all_frames;
  bool is_aligned = false;  // To UTC.
};

class Lowering {
 public:
  // `plan` has its name, footprint and precision. `signal` describes the frames that it reads.
  Lowering(const InputSignal& stream, Signal signal, ProductPlan plan, bool reads_samples = true);

  const InputSignal& stream() const { return *stream_; }
  Precision precision() const { return plan_.precision; }
  Signal& signal() { return signal_; }
  const Signal& signal() const { return signal_; }
  Remarks& remarks() { return remarks_; }
  const Remarks& remarks() const { return remarks_; }

  // The names of the stages before this one, those of products that it comes `from` included.
  const std::vector<std::string_view>& earlier_stages() const { return earlier_stages_; }
  std::string_view next_stage() const { return next_stage_; }  // Empty for the last.

  // False if its frames are made of another product's results, which lie in a derived ring, or of a
  // stream's spectra.
  bool reads_samples() const { return reads_samples_; }

  // True if it reads samples, and the stages so far have only filtered those. `reach` needs that.
  bool has_only_filtered() const;

  // Throws Refusal: "got powers of shape [512], and needs " and then `needed`.
  [[noreturn]] void refuse(const std::string& needed) const;

  // Refuses all but real powers or magnitudes that cannot be negative.
  void need_levels() const;

  // Warns, and returns false, if the product's precision cannot hold a constant of that size.
  bool check_constant(double size, std::string_view what, std::string_view remedy);

  // No names stand for all the frame's axes. Refuses a name that no axis has, or that two have.
  std::vector<AxisPlace> find_axes(const AxisNames& names) const;

  // Calls `lower` with the indices of those axes in `Signal::axes`. Channel axes among them are
  // moved into the frame for the time of the call, so a stage can treat all axes alike. It has to
  // keep the number of axes.
  void along(const AxisNames& names, const std::function<void(const std::vector<int>&)>& lower);

  // Adds a step, and updates `Signal::complex`. The stage has to update the signal's axes.
  void add(Step step);

  // Has `lower` called right after the next transform, to add more of this stage's steps. If no
  // transform comes, the chain is refused with `otherwise`.
  void after_transform(std::function<void(Lowering&)> lower, std::string otherwise = "");

  // The next step reads so many consecutive values for each frame, from the frame's first on, and
  // the frames begin `hop_factor` times as far apart as they did. Only filters may come before it.
  void reach(Count values, Count hop_factor = 1);

  // For a stage that looks along a sequence of arrays, such as spectra. After `begin_series`, each
  // value of an array is a channel to the steps, and their one axis is time. The signal stays as it
  // is. The stage then reaches, adds its routines, changes the signal's axes, and calls
  // `end_series`, which makes arrays of the channels again.
  void begin_series();
  void end_series();

  // So many frames are always computed together, from the first of a segment on.
  void group_frames(Count count);

  // From here on, a NaN is a missing value, and the results have weights.
  void begin_weights();

  // The stage takes about as long as transforming so many times the frame's points.
  void multiply_work(Count factor) { plan_.footprint.points *= factor; }

  // For a stage whose results do not depend on a constant factor: leaves out any that comes last.
  void drop_scaling();

  // Folds each so many frames into one. The steps that are added later work on the results. With
  // `moments` and weights, the next step gets the sums in pairs (weights.hpp), and has to make one
  // channel of each two.
  void reduce(Reduction reduction, const ReductionLength& length);

  // An average whose sums are added to by `routine`, which `folds`. If it gives two channels for
  // each, those are pairs (weights.hpp). Otherwise the results have no weights.
  void reduce_with(Routine routine, const ReductionLength& length);

  // The routine leaves `mark_bytes` for each channel beside each result, and `rule` reads them.
  // With no bytes it is not run, and `rule` has only the results.
  void find_events(Routine marks, Count mark_bytes, std::shared_ptr<const EventRule> rule);

  // The rest is for the planner.

  // `live_name` tells the stage from all others if it has live options, and is empty otherwise.
  void begin_stage(std::string live_name, std::string_view next_stage);
  void end_stage(std::string_view name);
  const ProductPlan& plan() const { return plan_; }
  bool can_give_series() const;       // Without a derived ring.
  Count integer_bytes() const;        // Of each real, for a product that ends here.
  ProductPlan finished_plan() const;  // For a product that ends here.

  // Goes on as the chain of another product, which gives the results of this one to more stages.
  void branch(const std::string& name, bool may_fuse);

  // Goes on from the results of this chain, with a ring between.
  Lowering behind_ring(Signal frames, ProductPlan plan) const;

 private:
  struct Deferred {
    std::function<void(Lowering&)> lower;
    std::string live_name;
    std::string otherwise;
  };

  Recipe& recipe() { return plan_.reduces() ? plan_.per_result : plan_.per_frame; }
  std::optional<Recipe>& weight_recipe() {
    return plan_.reduces() ? plan_.weights->per_result : plan_.weights->per_frame;
  }
  void append(Step step);
  void follow_with_weights(Step& step);
  void blank_missing_frames();
  void read_pairs();
  void need_whole_frames();
  void check_size() const;
  void set_length(const ReductionLength& length);
  void begin_results(Reduction reduction, Count first_moved);
  Count frames_in(std::chrono::duration<double> duration);

  const InputSignal* stream_;
  Signal signal_;
  ProductPlan plan_;
  Remarks remarks_;
  Form form_;
  Timing first_timing_;      // Of the frames that it began with.
  Count values_per_sample_;  // Of one channel of its ring.
  bool is_stacked_;
  std::optional<std::size_t> series_end_;  // The step that `end_series` has added.
  std::vector<Deferred> after_transform_;
  std::vector<std::string_view> earlier_stages_;
  std::string_view next_stage_;
  std::string live_name_;
  bool reads_samples_;
  bool has_blanked_ = false;  // Frames with missing samples are NaN by now.
  bool needs_whole_frames_ = false;
  Count largest_ = 0;  // The most values that a frame has had in one channel.
  Form fullest_;       // The frame's form at the step where all its channels together were largest.
};

}  // namespace spectrad
