// `detect` on the GPU. A warp takes one stretch: it holds the reference cells in registers, finds
// their median bit by bit, and then marks 32 places at a time.
#include "pipeline/cuda/check.hpp"
#include "pipeline/stages/detect/mark_call.hpp"

namespace spectrad::stages {
namespace {

constexpr int block_threads = 128;
constexpr int warp_threads = 32;
constexpr int cells_each = Stretches::most_cells / warp_threads;

// Whole numbers that are in the order of the reals that they stand for.
template <class Real>
struct Order {
  using Key = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr Key top = Key{1} << (8 * sizeof(Key) - 1);

  __device__ static Key key_of(Real value) {
    if (isnan(value)) value = static_cast<Real>(__builtin_huge_val());
    Key bits;
    memcpy(&bits, &value, sizeof(bits));
    return (bits & top) != 0 ? ~bits : bits | top;
  }

  __device__ static Real value_of(Key key) {
    const Key bits = (key & top) != 0 ? key ^ top : ~key;
    Real value;
    memcpy(&value, &bits, sizeof(bits));
    return value;
  }
};

template <class Real>
__device__ double median_for(const Stretches& stretches, Count stretch, const Real* values) {
  using Key = typename Order<Real>::Key;
  const auto [count, stride] = stretches.reference;
  if (count == 0) return 0;
  const Count first = stretches.first_cell(stretch);
  Key keys[cells_each];
#pragma unroll
  for (int index = 0; index < cells_each; ++index) {
    const Count cell = index * warp_threads + threadIdx.x % warp_threads;
    keys[index] = cell < count
                      ? Order<Real>::key_of(values[stretches.element(first + cell * stride)])
                      : ~Key{0};
  }
  Key median = 0;
  for (Key bit = Order<Real>::top; bit != 0; bit /= 2) {
    int below = 0;
#pragma unroll
    for (const Key key : keys) below += key < (median | bit) ? 1 : 0;
    for (int distance = warp_threads / 2; distance > 0; distance /= 2)
      below += __shfl_xor_sync(~0U, below, distance);
    if (below <= count / 2) median |= bit;
  }
  return Order<Real>::value_of(median);
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    mark_kernel(const __grid_constant__ MarkCall call) {
  const Stretches& stretches = call.stretches;
  const Count warp = (Count{blockIdx.x} * block_threads + threadIdx.x) / warp_threads;
  const Count stretch = warp % stretches.count();
  const Count result = warp / stretches.count() / call.channels;
  if (result >= call.results) return;
  const Count row = result * call.all_channels + warp / stretches.count() % call.channels;
  const Real* values = reinterpret_cast<const Real*>(call.values) + row * stretches.bins;
  std::byte* marks = call.marks + row * stretches.mark_bytes();
  auto* hits = reinterpret_cast<std::uint32_t*>(marks + stretches.hits_offset());
  const unsigned lane = threadIdx.x % warp_threads;

  const double median = median_for(stretches, stretch, values);
  if (lane == 0) reinterpret_cast<double*>(marks)[stretch] = call.levels.noise(median);
  const double threshold = call.levels.threshold(median);
  const Count end = min(stretches.bins, (stretch + 1) * stretches.length);
  for (Count first = stretch * stretches.length; first < end; first += warp_threads) {
    const unsigned word = __ballot_sync(
        ~0U, first + lane < end && values[stretches.element(first + lane)] > threshold);
    if (lane == 0) hits[first / warp_threads] = word & call.watched[first / warp_threads];
  }
}

void launch_marks(const RoutineCall& routine) {
  const MarkCall call(routine);
  const Count warps = call.results * call.channels * call.stretches.count();
  const auto kernel =
      routine.precision == Precision::single ? mark_kernel<float> : mark_kernel<double>;
  kernel<<<divide_up(warps * warp_threads, block_threads), block_threads, 0, routine.stream>>>(
      call);
  check(cudaGetLastError(), "start marking hits");
}

}  // namespace

void add_detect_cuda(RoutineKernels& kernels) {
  kernels["detect"] = launch_marks;
}

}  // namespace spectrad::stages
