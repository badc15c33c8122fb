// The means that `detrend` takes off, for the kernels that never hold a whole frame.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int warp_threads = 32;
constexpr int chunk = 8192;  // Elements that one warp adds up.

// A thread's share of a range of one frame and channel.
struct Share {
  Count frame;
  Count channel;
  unsigned first;
  unsigned end;
  unsigned lane;
};

struct AnySource {
  __device__ static Value<double> total(const SweepCall& call, const Share& share) {
    constexpr int at_once = 4;
    Value<double> total{0, 0};
    for (unsigned element = share.first + share.lane; element < share.end;
         element += at_once * warp_threads) {
      Count indices[at_once];
#pragma unroll
      for (int step = 0; step < at_once; ++step) {
        const Place place = locate(call.sweep, min(element + step * warp_threads, share.end - 1));
        indices[step] = call.source.index(call.source.position(share.frame, place.source_element),
                                          share.channel);
      }
      Value<double> values[at_once];
      with_stored_type(call.source, [&](auto type) {
        read_stored<decltype(type)>(call.source, indices, values);
      });
#pragma unroll
      for (int step = 0; step < at_once && element + step * warp_threads < share.end; ++step)
        total = {total.real + values[step].real, total.imaginary + values[step].imaginary};
    }
    return total;
  }
};

// The fastest streams have small integers that follow each other. Those are loaded 16 bytes at a
// time.
template <class Stored>
struct SmallIntegers {
  struct alignas(16) Bundle {
    static constexpr int count = 16 / sizeof(Stored);
    Stored numbers[count];
  };

  __device__ static Value<double> total(const SweepCall& call, const Share& share) {
    const Source& source = call.source;
    const int parts = source.format.complex ? 2 : 1;
    const Stored* numbers =
        reinterpret_cast<const Stored*>(source.data) +
        parts * source.index(source.position(share.frame, share.first), share.channel);
    const int count = parts * static_cast<int>(share.end - share.first);
    const int before = min(
        count, static_cast<int>(-reinterpret_cast<std::uintptr_t>(numbers) % 16 / sizeof(Stored)));
    const int bundles = (count - before) / Bundle::count;
    int even = 0;
    int odd = 0;
#pragma unroll 4
    for (int index = static_cast<int>(share.lane); index < bundles; index += warp_threads) {
      const Bundle bundle = reinterpret_cast<const Bundle*>(numbers + before)[index];
#pragma unroll
      for (int within = 0; within < Bundle::count; within += 2) {
        even += bundle.numbers[within];
        odd += bundle.numbers[within + 1];
      }
    }
    // Fewer than a warp's threads are left over at the two ends.
    const int lane = static_cast<int>(share.lane);
    const int left_over = lane < before ? lane : lane + bundles * Bundle::count;
    if (left_over < count) (left_over % 2 == 0 ? even : odd) += numbers[left_over];
    return parts == 2 ? Value<double>{1.0 * even, 1.0 * odd} : Value<double>{1.0 * (even + odd), 0};
  }
};

template <class Reader>
__global__ void __launch_bounds__(block_threads)
    total_kernel(const __grid_constant__ SweepCall call, unsigned elements, unsigned chunks) {
  const Count warp = (Count{blockIdx.x} * block_threads + threadIdx.x) / warp_threads;
  const Count row = warp / chunks;
  if (row >= call.frames * call.channels) return;
  const unsigned first = warp % chunks * chunk;
  Value<double> total =
      Reader::total(call, {row / call.channels, row % call.channels, first,
                           min(first + chunk, elements), threadIdx.x % warp_threads});
  for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
    total.real += __shfl_down_sync(~0U, total.real, distance);
    total.imaginary += __shfl_down_sync(~0U, total.imaginary, distance);
  }
  if (threadIdx.x % warp_threads == 0) {
    atomicAdd(call.totals + 2 * row, total.real);
    atomicAdd(call.totals + 2 * row + 1, total.imaginary);
  }
}

__global__ void divide_kernel(double* values, Count count, double divisor) {
  const Count index = Count{blockIdx.x} * block_threads + threadIdx.x;
  if (index < count) values[index] /= divisor;
}

auto* total_kernel_for(const SweepCall& call) {
  const Source& source = call.source;
  if (call.sweep.reads_straight() && source.element_stride == 1 && source.run == 0 &&
      source.levels == nullptr && !source.format.big_endian) {
    switch (source.format.scalar) {
      case Scalar::i8: return total_kernel<SmallIntegers<std::int8_t>>;
      case Scalar::u8: return total_kernel<SmallIntegers<std::uint8_t>>;
      case Scalar::i16: return total_kernel<SmallIntegers<std::int16_t>>;
      case Scalar::u16: return total_kernel<SmallIntegers<std::uint16_t>>;
      default: break;
    }
  }
  return total_kernel<AnySource>;
}

}  // namespace

void launch_means(const SweepCall& call, cudaStream_t stream) {
  const auto blocks_for = [](Count threads) {
    return static_cast<unsigned>(divide_up(threads, block_threads));
  };
  const Count rows = call.frames * call.channels;
  const Count elements = call.sweep.elements();
  const Count chunks = divide_up(elements, chunk);
  launch_clear(call.totals, 2 * rows, {}, stream);
  total_kernel_for(call)<<<blocks_for(rows * chunks * warp_threads), block_threads, 0, stream>>>(
      call, elements, chunks);
  check(cudaGetLastError(), "start adding up frames");
  divide_kernel<<<blocks_for(2 * rows), block_threads, 0, stream>>>(call.totals, 2 * rows,
                                                                    static_cast<double>(elements));
  check(cudaGetLastError(), "start taking means");
}

}  // namespace spectrad
