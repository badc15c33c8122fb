// Sizes and gains here are logarithms to base 2, so that they cannot leave the range themselves.
#include "pipeline/graph/underflow_checks.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace spectrad {
namespace {

constexpr double unbounded = -std::numeric_limits<double>::infinity();
constexpr double least_single = std::numeric_limits<float>::min_exponent - 1;
constexpr double least_double = std::numeric_limits<double>::min_exponent - 1;

// An amplitude this far below the largest of its row is rounding noise in single precision.
constexpr double significant_bits = std::numeric_limits<float>::digits - 1;

// A pass whose gain is within this leaves a value that it makes too small for the next check to
// find, because the value is still subnormal and not yet 0. Windows are such passes.
constexpr double mild_gain = 16;

// The gain of the largest number in a table. It is 0 for a table of zeros, whose products are
// exact.
double peak_of(std::span<const double> table) {
  double peak = 0;
  for (const double value : table) peak = std::max(peak, std::abs(value));
  return peak > 0 ? std::log2(peak) : 0;
}

// What a pass does to a value of size x: it gives one of size `gain + exponent * x`.
struct Response {
  Response(const Pass& pass, double least_normal) : least_input(least_normal) {
    const auto follow = [&](double power, double more_gain) {
      exponent *= power;
      gain = gain * power + more_gain;
      highest_gain = std::max(highest_gain, gain);
      least_input = std::max(least_input, (least_normal - gain) / exponent);
    };
    if (pass.routine) follow(1, peak_of({&pass.routine->gain, 1}));
    if (pass.sweep.crosses) follow(2, 0);
    for (int index = 0; index < pass.sweep.operation_count && !gives_levels; ++index) {
      const Operation& operation = pass.sweep.operations[index];
      switch (operation.kind) {
        case Operation::Kind::power: follow(2, 0); break;
        case Operation::Kind::scale: follow(1, peak_of({&operation.factor, 1})); break;
        case Operation::Kind::multiply: follow(1, peak_of(*pass.tables[index].values)); break;
        case Operation::Kind::decibels: {
          const double floor =
              std::log2(10) * (decibel_floor - operation.offset) / operation.factor;
          least_input = std::max(least_input, (floor - gain) / exponent);
          gives_levels = true;
          break;
        }
        case Operation::Kind::round:
        case Operation::Kind::dither_and_round: gives_levels = true; break;
        default: break;
      }
    }
  }

  double exponent = 1;
  double gain = 0;
  double highest_gain = 0;    // After any of its operations.
  double least_input;         // Smaller values underflow somewhere in the sweep.
  bool gives_levels = false;  // Decibels or whole numbers, which are never small.
};

// Follows a product's values from pass to pass, and keeps track of how small they can be.
class SizeTracker {
 public:
  SizeTracker(const RingPlan& stream, Precision precision)
      : least_normal_(precision == Precision::single ? least_single : least_double) {
    double gain = -unbounded;
    for (const double each : stream.gains) gain = std::min(gain, peak_of({&each, 1}));
    const SampleFormat& format = stream.layout.format;
    const double least_stored = format.scalar == Scalar::f32 ? least_single : least_double;
    faintest_ = gain + (format.floating() ? least_stored
                                          : std::log2(stored_sizes(format, stream.levels).least));
    unchecked_up_to_ = format.floating() ? faintest_ + mild_gain : unbounded;
  }

  // The check for values that underflow below `least`, if there can be any.
  Underflow check(double least) const {
    const double noise_depth = are_powers_ ? 2 * significant_bits : significant_bits;
    if (faintest_ - noise_depth >= least) return {};
    return {std::exp2(least), std::exp2(least + noise_depth)};
  }

  Underflow follow(const Pass& pass) {
    if (pass.routine && pass.routine->normalises) return normalise();
    const Response response(pass, least_normal_);
    const bool is_mild =
        response.least_input <= unchecked_up_to_ && response.highest_gain <= mild_gain;
    const Underflow found = is_mild ? Underflow{} : check(response.least_input);
    faintest_ = response.gives_levels ? 0 : response.gain + response.exponent * faintest_;
    if (pass.transforms() || response.gives_levels) {
      are_powers_ = false;
    } else if (response.exponent > 1 || pass.kernel) {
      are_powers_ = true;
    }
    // Nothing is known of a kernel's values, and they may be about to round to 0.
    if (pass.kernel) faintest_ = unbounded;
    unchecked_up_to_ = least_normal_ + (pass.kernel ? 0 : mild_gain);
    return found;
  }

  void follow(Passes& passes) {
    for (PlannedPass& pass : passes) pass.underflow = follow(static_cast<const Pass&>(pass));
  }

  // Sums are doubles, and dividing them by their number of frames may round them to 0.
  void sum() { unchecked_up_to_ = unbounded; }

  Underflow check_results() const { return check(least_normal_); }

 private:
  // The squares of the values are taken in double precision.
  Underflow normalise() {
    const Underflow found = check(std::max(least_normal_, least_double / 2));
    faintest_ = 0;
    return found;
  }

  double least_normal_;  // Of the product's precision.
  double faintest_;      // The least that the largest value of a row can be, unless it is silent.
  double unchecked_up_to_;  // The next pass needs no check if only smaller values underflow in it.
  bool are_powers_ = false;
};

// A fused kernel never stores the source of a last pass that it takes in, so that cannot be
// checked. For a plain `power`, the power must instead not round to 0, so that the next check sees
// it. Pairs can be negative, which rules that out, so they get their own pass back.
void check_fused_ending(Passes& passes) {
  if (passes.size() < 2) return;
  const Sweep& sweep = passes.back().sweep;
  std::optional<Fusion>& fusion = passes[passes.size() - 2].fusion;
  if (sweep.crosses && fusion && passes.back().underflow.is_possible()) fusion->give_up_ending();
  if (sweep.crosses || sweep.operation_count != 1 ||
      sweep.operations[0].kind != Operation::Kind::power) {
    return;
  }
  const bool can_underflow = std::exchange(passes.back().underflow, {}).is_possible();
  if (fusion && fusion->ends_program) fusion->keeps_tiny_powers = can_underflow;
}

// What the check of the last pass has counted must not be counted again in its results.
Underflow check_results(const SizeTracker& tracker, const Passes& last) {
  return last.back().underflow.is_possible() ? Underflow{} : tracker.check_results();
}

void follow_branch(PassGraph& graph, Branch& branch, SizeTracker tracker) {
  tracker.follow(branch.passes);
  check_fused_ending(branch.passes);
  for (Branch& later : branch.branches) follow_branch(graph, later, tracker);
  if (branch.is_shared()) return;
  ProductPasses& own = graph.products[branch.products.front()];
  if (!own.per_result.empty()) tracker.sum();
  tracker.follow(own.per_result);
  own.underflow = check_results(tracker, own.per_result.empty() ? branch.passes : own.per_result);
}

}  // namespace

void plan_underflow_checks(PassGraph& graph) {
  const RingPlan& ring = graph.plan;
  for (Branch& root : graph.roots)
    follow_branch(graph, root, {ring, ring.products[root.products.front()].precision});
  for (std::size_t product = 0; product < ring.products.size(); ++product) {
    ProductPasses& own = graph.products[product];
    if (own.rounds.empty()) continue;
    SizeTracker tracker(ring, ring.products[product].precision);
    for (std::size_t round = 0; round < own.rounds.size(); ++round) {
      const Round::Role role = ring.products[product].rounds[round].role;
      if (role != Round::Role::survey) tracker.follow(own.rounds[round]);
      if (role == Round::Role::folds) tracker.sum();
    }
    own.underflow = check_results(tracker, own.rounds.back());
  }
}

}  // namespace spectrad
