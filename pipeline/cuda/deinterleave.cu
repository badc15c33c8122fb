#include "pipeline/cuda/deinterleave.hpp"

#include "pipeline/cuda/check.hpp"
#include "pipeline/graph/sizing.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;

template <class Sample>
struct alignas(channel_alignment) Bundle {
  static constexpr int count = channel_alignment / sizeof(Sample);
  Sample samples[count];
};

// A thread writes one bundle of one channel, and its neighbours take the neighbouring channels.
template <class Sample>
__global__ void __launch_bounds__(block_threads)
    deinterleave_kernel(const Sample* __restrict__ source, Count stride, Count samples,
                        unsigned channels, unsigned bundles, Bundle<Sample>* target) {
  const unsigned thread = blockIdx.x * block_threads + threadIdx.x;
  const unsigned channel = thread % channels;
  const Count place = thread / channels;
  if (place >= bundles) return;
  Bundle<Sample> bundle;
#pragma unroll
  for (int index = 0; index < bundle.count; ++index) {
    const Count sample = place * bundle.count + index;
    bundle.samples[index] = sample < samples ? source[sample * stride + channel] : Sample{};
  }
  target[Count{channel} * bundles + place] = bundle;
}

}  // namespace

SampleLayout launch_deinterleave(const std::byte* source, const SampleLayout& layout, Count samples,
                                 Range channels, std::byte* target, cudaStream_t stream) {
  const Count sample_bytes = layout.format.bytes_of(1);
  const Count bundles = std::max<Count>(1, divide_up(samples * sample_bytes, channel_alignment));
  const auto launch = [&]<class Sample>(Sample /*type*/) {
    const auto blocks = static_cast<unsigned>(divide_up(bundles * channels.count, block_threads));
    deinterleave_kernel<<<blocks, block_threads, 0, stream>>>(
        reinterpret_cast<const Sample*>(source) + channels.first, layout.channels, samples,
        channels.count, bundles, reinterpret_cast<Bundle<Sample>*>(target));
  };
  switch (sample_bytes) {
    case 1: launch(std::uint8_t{}); break;
    case 2: launch(std::uint16_t{}); break;
    case 4: launch(std::uint32_t{}); break;
    default: launch(std::uint64_t{});
  }
  check(cudaGetLastError(), "start taking channels apart");
  return {layout.format, channels.count, bundles * channel_alignment / sample_bytes};
}

}  // namespace spectrad
