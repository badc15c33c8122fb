// Finds the passes of a program that a device may run as one kernel: the sweep before a transform,
// the transform, perhaps the sweep after it, and perhaps a down-converter before them all. It looks
// at passes alone, so any stage whose steps pack into such passes is fused, and none can break the
// fusing of others.
#pragma once

#include <span>
#include <string_view>

#include "pipeline/graph/sizing.hpp"

namespace spectrad {

// A forward transform in single precision, of whole frames of one axis.
struct Fusion {
  enum class Output { spectra, magnitudes, powers };

  // What the kernel reads from memory.
  struct Input {
    SampleFormat format;
    bool from_samples = false;  // Otherwise it reads what an earlier pass has written.
    bool has_levels = false;
    bool has_offset = false;
    bool among_channels = false;  // In the ring, other channels' samples lie between its own.
    bool contiguous = true;       // On a GPU, none do.

    bool has_codes() const { return format.is_packed() || has_levels; }
    bool operator==(const Input&) const = default;
  };

  // See `Routine::downconverts`.
  struct Downconverter {
    Count decimate = 1;
    Count taps = 1;  // The filter is so many times `decimate` long.
    Count bands = 1;

    bool operator==(const Downconverter&) const = default;
  };

  Count size = 0;
  Input input;
  std::optional<Downconverter> downconverter;  // It makes the frame's values from the input.
  bool detrends = false;
  bool has_window = false;
  bool ends_program = false;  // It also does the last pass. Otherwise it leaves spectra for that.
  Output output = Output::spectra;
  Reduction reduction = Reduction::none;
  // If there are any, they stand in place of `output`, and are made of each two channels.
  std::vector<Pair> pairs;
  bool has_complex_pairs = false;
  bool keeps_tiny_powers = false;  // The power of a value that is not 0 must not round to 0.

  // It is to leave spectra for the last pass after all.
  void give_up_ending();

  bool is_complex() const { return input.format.complex || downconverter; }
  Count bins() const { return is_complex() ? size : size / 2 + 1; }
  Count passes() const { return 1 + (downconverter ? 1 : 0) + (ends_program ? 1 : 0); }

  bool operator==(const Fusion&) const = default;
};

// The sum over frames of the product of each two channels, at each element.
struct Correlation {
  Count channels = 0;
  Count elements = 0;
  bool of_bytes = false;  // As `step::Pairs` has it.

  // A GPU's memory for the matrices of at least one element, if a pass writes `batch_bytes`.
  Count scratch_bytes(Count batch_bytes) const {
    const Count rows = round_up(2 * channels, 8);
    return std::max(2 * batch_bytes, rows * (4 * rows + 5 * KiB));
  }
};

// Where a pass stands.
struct FusionPlace {
  const ProductPlan& product;
  const RingPlan* ring;  // If the pass reads the ring itself. Otherwise null.
  Reduction reduction;   // That its program ends with.
};

bool has_only_small_factors(Count size);  // 2, 3 and 5.

// These two give a reason for `check` to print, or an empty text if there is none. The pass has a
// transform or is a down-converter.
std::string_view why_not_fused(const Pass& pass, const FusionPlace& place);
std::string_view why_not_fused(const Fusion& fusion, DeviceKind device);

// For the first of the passes, which reach to the end of their program.
Fusion fuse(std::span<const Pass> passes, const FusionPlace& place);

// The fusion of a transform, extended to the down-converter whose values it reads.
Fusion fuse_downconverter(const Pass& pass, Fusion transform, const FusionPlace& place);

}  // namespace spectrad
