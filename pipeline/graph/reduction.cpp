#include "pipeline/graph/reduction.hpp"

#include <algorithm>

#include "pipeline/base/parallel.hpp"
#include "pipeline/base/vectors.hpp"

namespace spectrad {
namespace {

template <Reduction reduction, class T>
SPECTRAD_VECTORISED void merge_as(std::span<const T> values, double* __restrict sums) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    sums[index] = fold<double>(reduction, sums[index], values[index]);
  }
}

template <class T>
SPECTRAD_VECTORISED void add_moments(std::span<const T> values, double* __restrict sums) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double value = values[index];
    sums[2 * index] += value;
    sums[2 * index + 1] += value * value;
  }
}

template <class T>
void merge_any(Reduction reduction, std::span<const T> values, double* sums) {
  switch (reduction) {
    case Reduction::max: return merge_as<Reduction::max>(values, sums);
    case Reduction::min: return merge_as<Reduction::min>(values, sums);
    default: return merge_as<Reduction::average>(values, sums);
  }
}

}  // namespace

void fold_into(Reduction reduction, std::span<const float> values, double* sums) {
  reduction == Reduction::moments ? add_moments(values, sums) : merge_any(reduction, values, sums);
}

void fold_into(Reduction reduction, std::span<const double> values, double* sums) {
  reduction == Reduction::moments ? add_moments(values, sums) : merge_any(reduction, values, sums);
}

void clear_sums(Folding folding, std::span<double> sums) {
  folding.for_each_run(std::ssize(sums), [sums](Range run, Reduction reduction) {
    std::ranges::fill(sums.subspan(run.first, run.count), empty_sum(reduction));
  });
}

void merge(Folding folding, std::span<const double> values, double* sums) {
  folding.for_each_run(std::ssize(values), [&](Range run, Reduction reduction) {
    constexpr Count share = 1 << 18;  // That one thread merges at a time.
    in_parallel(divide_up(run.count, share), [&](Count index) {
      const Count first = run.first + index * share;
      merge_any(reduction, values.subspan(first, std::min(share, run.end() - first)), sums + first);
    });
  });
}

}  // namespace spectrad
