// Finds the passes of a program that a device may run as one: the sweep before a transform, the
// transform, and perhaps the sweep after it.
#pragma once

#include <optional>

#include "pipeline/graph/plan.hpp"

namespace spectrad {

struct Fusion {
  enum class Output { spectra, magnitudes, powers };

  Count size = 0;  // Of a forward transform in single precision, of whole frames of one axis.
  SampleFormat format;
  bool from_samples = false;  // And not from an earlier pass.
  bool has_offset = false;
  bool contiguous = false;
  bool has_window = false;
  bool ends_program = false;  // Otherwise it leaves spectra for the next pass.
  Output output = Output::spectra;
  Reduction reduction = Reduction::none;
  bool keeps_tiny_powers = false;  // The power of a value that is not 0 must not round to 0.

  Count bins() const { return format.complex ? size : size / 2 + 1; }
};

// For the pass at `index` of the product's `per_frame`.
std::optional<Fusion> find_fusion(const RingPlan& stream, const ProductPlan& product,
                                  std::size_t index);

}  // namespace spectrad
