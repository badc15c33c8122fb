// Folds one array of frames into the sums of several products. A thread loads one value of each
// frame of a strip into registers, and then folds those once for each piece that they belong to.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/fold.cuh"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int strip = most_single_terms;

// Folds the values from `first` to `end` of the strip into one sum. Squares would leave the range
// of single precision, so moments are added up in double.
template <Reduction reduction, bool whole_strip, class Real>
__device__ __forceinline__ void fold_values(const Real (&values)[strip], int first, int end,
                                            double* sum) {
  using Total = std::conditional_t<reduction == Reduction::moments, double, Real>;
  auto total = static_cast<Total>(empty_sum(reduction));
  double squares = 0;
#pragma unroll
  for (int frame = 0; frame < strip; ++frame) {
    if (!whole_strip && (frame < first || frame >= end)) continue;
    const Total value = values[frame];
    total = fold(reduction, total, value);
    if constexpr (reduction == Reduction::moments) squares += value * value;
  }
  fold_atomically(reduction, sum, total);
  if constexpr (reduction == Reduction::moments) fold_atomically(reduction, sum + 1, squares);
}

// `offset` is the place of the strip's first frame in the piece, and may be negative.
template <Reduction reduction, class Real>
__device__ __forceinline__ void fold_piece(const FoldPiece& piece, const Real (&values)[strip],
                                           int offset, unsigned real, unsigned reals) {
  const auto sum_frames = static_cast<int>(piece.sum_frames);
  const int end = min(strip, static_cast<int>(piece.frames.count) - offset);
  for (int first = max(0, -offset); first < end;) {
    const int row = (offset + first) / sum_frames;
    const int next = min(end, (row + 1) * sum_frames - offset);
    double* sum = piece.sums + (Count{row} * reals + real) * sums_per_value(reduction);
    next - first == strip ? fold_values<reduction, true>(values, first, next, sum)
                          : fold_values<reduction, false>(values, first, next, sum);
    first = next;
  }
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    fold_kernel(const __grid_constant__ FoldCall call) {
  const auto reals = static_cast<unsigned>(call.reals);
  const unsigned thread = blockIdx.x * block_threads + threadIdx.x;
  const unsigned real = thread % reals;
  const auto first = static_cast<int>(thread / reals) * strip;
  const auto frames = static_cast<int>(call.frames);
  if (first >= frames) return;

  const Real* column = reinterpret_cast<const Real*>(call.values) + real;
  Real values[strip];
#pragma unroll
  for (int frame = 0; frame < strip; ++frame)
    values[frame] = column[Count{min(first + frame, frames - 1)} * reals];

  for (int index = 0; index < call.piece_count; ++index) {
    const FoldPiece& piece = call.pieces[index];
    const int offset = first - static_cast<int>(piece.frames.first);
    switch (piece.folding.at(real)) {
      case Reduction::max: fold_piece<Reduction::max>(piece, values, offset, real, reals); break;
      case Reduction::min: fold_piece<Reduction::min>(piece, values, offset, real, reals); break;
      case Reduction::moments:
        fold_piece<Reduction::moments>(piece, values, offset, real, reals);
        break;
      default: fold_piece<Reduction::average>(piece, values, offset, real, reals);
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
