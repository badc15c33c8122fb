// Folds one array of frames into the sums of several products. A thread takes one value of each
// frame of a strip. It works out every kind of total in one go, and gives each piece the one that
// it needs.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/fold.cuh"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int strip = most_single_terms;

// Squares would leave the range of single precision, so moments are added up in double.
template <class Real>
struct Totals {
  __device__ void take(Real value) {
    sum += value;
    squares += static_cast<double>(value) * value;
    wide_sum += value;
    greatest = fmax(greatest, value);
    least = fmin(least, value);
    fault += 0 * value;  // As in `fold`, a value that has overflowed leaves a NaN.
  }

  __device__ void fold_into(const FoldPiece& piece, Count row, Count real, Count reals) const {
    const Reduction reduction = piece.folding.at(real);
    double* sums = piece.sums + (row * reals + real) * sums_per_value(reduction);
    switch (reduction) {
      case Reduction::max: return fold_atomically(Reduction::max, sums, greatest + fault);
      case Reduction::min: return fold_atomically(Reduction::min, sums, least + fault);
      case Reduction::moments:
        fold_atomically(Reduction::moments, sums, wide_sum);
        return fold_atomically(Reduction::moments, sums + 1, squares);
      default: return fold_atomically(Reduction::average, sums, sum);
    }
  }

  Real sum = 0;
  Real greatest = -INFINITY;
  Real least = INFINITY;
  Real fault = 0;
  double wide_sum = 0;
  double squares = 0;
};

template <class Real>
__global__ void __launch_bounds__(block_threads, 4)
    fold_kernel(const __grid_constant__ FoldCall call) {
  const auto reals = static_cast<unsigned>(call.reals);
  const unsigned thread = blockIdx.x * block_threads + threadIdx.x;
  const unsigned real = thread % reals;
  const auto first = static_cast<int>(thread / reals) * strip;
  if (first >= call.frames) return;

  const Real* column = reinterpret_cast<const Real*>(call.values) + real;
  Totals<Real> whole;
  if (first + strip <= call.frames) {
#pragma unroll 16
    for (int frame = first; frame < first + strip; ++frame)
      whole.take(column[Count{frame} * reals]);
  }
  for (int index = 0; index < call.piece_count; ++index) {
    const FoldPiece& piece = call.pieces[index];
    const auto begin = static_cast<int>(piece.frames.first);
    const auto sum_frames = static_cast<int>(piece.sum_frames);
    const int end = min(first + strip, begin + static_cast<int>(piece.frames.count));
    for (int frame = max(first, begin); frame < end;) {
      const int row = (frame - begin) / sum_frames;
      const int next = min(end, begin + (row + 1) * sum_frames);
      Totals<Real> totals = whole;
      if (next - frame < strip) {
        // Where a sum ends within the strip, its values are read again, from the cache.
        totals = {};
#pragma unroll 4
        for (; frame < next; ++frame) totals.take(column[Count{frame} * reals]);
      }
      totals.fold_into(piece, row, real, reals);
      frame = next;
    }
  }
}

// A row of blocks takes each piece.
__global__ void clear_pieces_kernel(const __grid_constant__ FoldCall call) {
  const FoldPiece& piece = call.pieces[blockIdx.y];
  const Count index = Count{blockIdx.x} * block_threads + threadIdx.x;
  if (index < piece.cleared) piece.sums[index] = empty_sum(piece.folding.at(index));
}

}  // namespace

void launch_fold(const FoldCall& call, cudaStream_t stream) {
  Count cleared = 0;
  for (const FoldPiece& piece : std::span(call.pieces, call.piece_count))
    cleared = std::max(cleared, piece.cleared);
  if (cleared > 0) {
    const dim3 blocks(divide_up(cleared, block_threads), call.piece_count);
    clear_pieces_kernel<<<blocks, block_threads, 0, stream>>>(call);
  }
  const Count threads = divide_up(call.frames, strip) * call.reals;
  const auto kernel =
      call.precision == Precision::single ? fold_kernel<float> : fold_kernel<double>;
  kernel<<<divide_up(threads, block_threads), block_threads, 0, stream>>>(call);
  check(cudaGetLastError(), "start folding frames");
}

}  // namespace spectrad
