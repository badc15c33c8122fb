#include "pipeline/cpu/fused.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/fftw.hpp"
#include "pipeline/cpu/packed.hpp"
#include "pipeline/cpu/vector_fft.hpp"
#include "pipeline/device/arithmetic.hpp"

namespace spectrad {
namespace {

template <class Stored, int parts>
SPECTRAD_VECTORISED void unpack(const std::byte* samples, const float* __restrict window,
                                float offset, float gain, Count count, float* __restrict values) {
  const auto* __restrict stored = reinterpret_cast<const Stored*>(samples);
  for (Count index = 0; index < count; ++index) {
    const float first = value_of<float>(stored[parts * index]);
    const float last = value_of<float>(stored[parts * index + parts - 1]);
    const bool finite = !std::is_floating_point_v<Stored> || (first - first) + (last - last) == 0;
    const float weight = window[index] * gain;
    values[parts * index] = finite ? (first - offset) * weight : 0;
    values[parts * index + parts - 1] = finite ? (last - offset) * weight : 0;
  }
}

using Measure = float (*)(float real, float imaginary);

// It is faster than `power_of`, and gives the same where nothing underflows.
float plain_power(float real, float imaginary) {
  return real * real + imaginary * imaginary;
}

// The two parts of each bin lie side by side, unless the imaginary ones are given apart.
struct Spectrum {
  const float* values;
  const float* imaginary = nullptr;
};

template <Reduction reduction, Measure measure>
SPECTRAD_VECTORISED void fold_bins(Spectrum spectrum, Count count, float* __restrict sums) {
  const auto fold_all = [&](const float* __restrict real, const float* __restrict imaginary,
                            auto step) {
    for (Count bin = 0; bin < count; ++bin) {
      const float value = measure(real[step * bin], imaginary[step * bin]);
      sums[bin] = reduction == Reduction::none ? value : fold(reduction, sums[bin], value);
    }
  };
  if (spectrum.imaginary != nullptr)
    return fold_all(spectrum.values, spectrum.imaginary, std::integral_constant<Count, 1>());
  fold_all(spectrum.values, spectrum.values + 1, std::integral_constant<Count, 2>());
}

template <Measure measure>
auto* folder_for(Reduction reduction) {
  switch (reduction) {
    case Reduction::average: return fold_bins<Reduction::average, measure>;
    case Reduction::max: return fold_bins<Reduction::max, measure>;
    case Reduction::min: return fold_bins<Reduction::min, measure>;
    default: return fold_bins<Reduction::none, measure>;
  }
}

auto* folder_for(const Fusion& fusion) {
  if (fusion.output == Fusion::Output::magnitudes)
    return folder_for<magnitude_of<float>>(fusion.reduction);
  return fusion.keeps_tiny_powers ? folder_for<power_of<float>>(fusion.reduction)
                                  : folder_for<plain_power>(fusion.reduction);
}

class CpuFused final : public Fused {
 public:
  CpuFused(const Fusion& fusion, Backend& backend, Scratch& scratch)
      : fusion_(fusion),
        part_bytes_(round_up(2 * fusion.bins() * Count{sizeof(float)}, fftw_alignment)),
        scratch_(scratch),
        no_window_(
            backend.upload({share(std::vector<double>(fusion.has_window ? 0 : fusion.size, 1))},
                           Precision::single)),
        fold_(folder_for(fusion)) {
    backend.grow(scratch, 2 * part_bytes_);
    if (VectorFft::suits(fusion)) {
      places_ = vector_fft_.emplace(fusion, backend).places();
    } else {
      fft_ = plan_fftw({{fusion.size}, !fusion.is_complex()}, Precision::single, false);
    }
    with_stored_type(fusion.input.format.scalar, fusion.input.has_levels,
                     [&]<class Stored>(Stored /*type*/) {
                       using Read = std::conditional_t<std::is_same_v<Stored, Code>, float, Stored>;
                       if constexpr (std::is_same_v<Exact<Read, float>, float>) {
                         unpack_ = fusion.is_complex() ? unpack<Read, 2> : unpack<Read, 1>;
                       }
                     });
    sums_ =
        backend.allocate(fusion.reduction == Reduction::none ? 0 : places_ * Count{sizeof(float)});
  }

  bool takes_any_batch() const override { return true; }

  void run(const SweepCall& call) override {
    const Count bins = fusion_.bins();
    const Target& target = call.target;
    auto* sums = reinterpret_cast<float*>(sums_.get());
    for (Count channel = 0; channel < call.channels; ++channel) {
      for (Count frame = 0; frame < call.frames;) {
        const Count first = (frame / target.sum_frames * target.channels + channel) * bins;
        if (fusion_.reduction == Reduction::none) {
          fold_(transform(call, frame++, channel), bins,
                reinterpret_cast<float*>(target.data) + first);
          continue;
        }
        const Count end =
            std::min(frame + most_single_terms, round_up(frame + 1, target.sum_frames));
        std::fill_n(sums, places_, empty_sum(fusion_.reduction));
        for (; frame < end; ++frame) fold_(transform(call, frame, channel), places_, sums);
        auto* sorted = vector_fft_ ? reinterpret_cast<float*>(scratch_.get()) : sums;
        if (vector_fft_) vector_fft_->sort(sums, sorted);
        fold_into(fusion_.reduction, std::span<const float>(sorted, bins),
                  reinterpret_cast<double*>(target.data) + first);
      }
    }
  }

 private:
  Spectrum transform(const SweepCall& call, Count frame, Count channel) {
    const Source& source = call.source;
    std::byte* values = scratch_.get();
    std::byte* spectrum = values + part_bytes_;
    const Count first = source.index(source.position(frame, 0), channel);
    const auto* window =
        reinterpret_cast<const float*>(fusion_.has_window ? call.tables[0] : no_window_.get());
    const auto offset = static_cast<float>(source.offset);
    const auto gain = static_cast<float>(source.gain_of(channel));
    if (vector_fft_) {
      auto* real = reinterpret_cast<float*>(values);
      vector_fft_->run(source.address(first), source.address(first + source.frame_stride), window,
                       offset, gain, real, real + places_);
      return {real, real + places_};
    }
    // Codes first become floats, in the place that the spectrum will take.
    if (fusion_.input.has_codes())
      unpack_codes(source, {first, fusion_.size}, 1, reinterpret_cast<float*>(spectrum));
    unpack_(fusion_.input.has_codes() ? spectrum : source.address(first), window, offset, gain,
            fusion_.size, reinterpret_cast<float*>(values));
    fft_->run(1, values, spectrum);
    return {reinterpret_cast<const float*>(spectrum)};
  }

  const Fusion fusion_;
  const Count part_bytes_;
  const Scratch& scratch_;
  const Buffer no_window_;
  void (*const fold_)(Spectrum, Count, float*);
  void (*unpack_)(const std::byte*, const float*, float, float, Count, float*) = nullptr;
  std::optional<VectorFft> vector_fft_;  // It has one of these two.
  std::unique_ptr<Fft> fft_;
  Count places_ = fusion_.bins();  // Of a spectrum, and so of the sums.
  Buffer sums_;
};

}  // namespace

std::unique_ptr<Fused> fuse_on_cpu(const Fusion& fusion, Backend& backend, Scratch& scratch) {
  return std::make_unique<CpuFused>(fusion, backend, scratch);
}

}  // namespace spectrad
