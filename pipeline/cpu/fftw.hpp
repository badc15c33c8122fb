// Transforms on the CPU, by FFTW.
#pragma once

#include "pipeline/device/backend.hpp"

namespace spectrad {

// The arrays given to it must begin on a multiple of this.
constexpr Count fftw_alignment = 64;

std::unique_ptr<Fft> plan_fftw(const Transform& transform, Precision precision);

}  // namespace spectrad
