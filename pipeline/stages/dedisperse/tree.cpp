#include "pipeline/stages/dedisperse/tree.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

namespace spectrad::stages {
namespace {

// Band b of level l has the bins from b * 2^l on, counted from the highest frequency.
class TreePlanner {
 public:
  TreePlanner(std::span<const double> delays, std::span<const double> dms, Count thinning,
              Tracks tracks)
      : dms_(dms),
        tracks_(tracks),
        order_(delays.size()),
        totals_{0},
        tree_{{thinning, std::ssize(dms)}} {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](Count bin) { return delays[bin]; });
    for (const Count bin : order_)
      totals_.push_back(totals_.back() +
                        delays_.emplace_back(delays[bin] / static_cast<double>(thinning)));
    tree_.shape.levels = std::bit_width(delays.size() - 1);
    tree_.levels.resize(tree_.shape.levels + 1);
    known_rows_.resize(tree_.shape.levels);
    known_sums_.resize(tree_.shape.levels);
  }

  Tree plan() && {
    TreeShape& shape = tree_.shape;
    for (Count trial = 0; trial < shape.trials; ++trial) {
      const Sum sum = sum_for(shape.levels, 0, trial);
      const double late = tracks_ == Tracks::exact
                              ? 0
                              : dms_[trial] * mean_delay(bins_of(shape.levels, 0)) - sum.mean;
      const std::uint32_t shift = whole(late);
      tree_.levels.back().push_back({sum.row, TreeRow::none, shift, 0, 0});
      shape.reach = std::max(shape.reach, shift + sum.longest);
    }
    shape.chunk = std::max<Count>(4096, 2 * shape.reach);
    find_needed_times();
    return std::move(tree_);
  }

 private:
  struct Sum {
    std::uint32_t row;
    double mean;    // Of its bins' shifts,
    Count longest;  // and the greatest.
  };

  static std::uint32_t whole(double cells) {
    return static_cast<std::uint32_t>(std::rint(std::max(0.0, cells)));
  }

  Range bins_of(Count level, Count band) const {
    return {band << level, std::min(Count{1} << level, std::ssize(delays_) - (band << level))};
  }
  double mean_delay(Range bins) const {
    return (totals_[bins.end()] - totals_[bins.first]) / static_cast<double>(bins.count);
  }

  // Within a band that has a tenth of the whole sweep, every tenth trial is as fine as each is
  // there.
  Count stand_in(Range bins, Count trial) const {
    const double share = (delays_[bins.end() - 1] - delays_[bins.first]) / delays_.back();
    const auto step =
        share > 0 ? static_cast<Count>(std::min(1 / share, 0x1p40)) : std::ssize(dms_);
    return std::min(round_down(trial + step / 2, step), std::ssize(dms_) - 1);
  }

  Sum sum_for(Count level, Count band, Count trial) {
    if (level == 0) return {static_cast<std::uint32_t>(order_[band]), 0, 0};
    if (tracks_ == Tracks::exact) return merge(level, band, trial);
    trial = stand_in(bins_of(level, band), trial);
    std::unordered_map<Count, Sum>& known = known_sums_[level - 1];
    const Count key = band * std::ssize(dms_) + trial;
    if (const auto found = known.find(key); found != known.end()) return found->second;
    return known.emplace(key, merge(level, band, trial)).first->second;
  }

  // Shared tracks line up the two halves' means, so that errors of rounding do not pile up.
  Sum merge(Count level, Count band, Count trial) {
    const Range upper = bins_of(level - 1, 2 * band);
    const Range lower = bins_of(level - 1, 2 * band + 1);
    const Sum left = sum_for(level - 1, 2 * band, trial);
    if (lower.count <= 0) return {row_for(level, {left.row}), left.mean, left.longest};
    const Sum right = sum_for(level - 1, 2 * band + 1, trial);
    const double dm = dms_[trial];
    const std::uint32_t shift =
        tracks_ == Tracks::exact
            ? whole(dm * delays_[lower.first]) - whole(dm * delays_[upper.first])
            : whole(dm * (mean_delay(lower) - mean_delay(upper)) + left.mean - right.mean);
    const double share =
        static_cast<double>(lower.count) / static_cast<double>(upper.count + lower.count);
    return {row_for(level, {left.row, right.row, shift}),
            std::lerp(left.mean, shift + right.mean, share),
            std::max(left.longest, shift + right.longest)};
  }

  std::uint32_t row_for(Count level, TreeRow row) {
    std::vector<TreeRow>& rows = tree_.levels[level - 1];
    const auto [found, is_new] =
        known_rows_[level - 1].try_emplace({row.left, row.right, row.shift}, rows.size());
    if (is_new) rows.push_back(row);
    return found->second;
  }

  void find_needed_times() {
    for (Count level = tree_.shape.levels; level > 0; --level) {
      for (const TreeRow& row : tree_.levels[level]) {
        const auto need = [&](std::uint32_t index, std::uint32_t shift) {
          TreeRow& read = tree_.levels[level - 1][index];
          read.first = std::min(read.first, row.first + shift);
          read.last = std::max(read.last, row.last + shift);
        };
        need(row.left, level == tree_.shape.levels ? row.shift : 0);
        if (row.right != TreeRow::none) need(row.right, row.shift);
      }
    }
  }

  std::span<const double> dms_;
  Tracks tracks_;
  std::vector<Count> order_;
  std::vector<double> delays_;  // In that order, in cells.
  std::vector<double> totals_;  // Of those before each.
  std::vector<std::map<std::array<std::uint32_t, 3>, std::uint32_t>> known_rows_;
  std::vector<std::unordered_map<Count, Sum>> known_sums_;
  Tree tree_;
};

}  // namespace

Tree plan_tree(std::span<const double> delays, std::span<const double> dms, Count thinning,
               Tracks tracks) {
  return TreePlanner(delays, dms, thinning, tracks).plan();
}

}  // namespace spectrad::stages
