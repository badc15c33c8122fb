// Transforms on the CPU, by FFTW.
#pragma once

#include "pipeline/device/backend.hpp"

namespace spectrad {

// The arrays given to it must begin on a multiple of this.
constexpr Count fftw_alignment = 64;

// Without `in_batches`, it is only ever given one array at a time.
std::unique_ptr<Fft> plan_fftw(const Transform& transform, Precision precision, bool in_batches);

}  // namespace spectrad
