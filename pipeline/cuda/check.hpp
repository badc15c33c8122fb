// Turns the status of a CUDA or cuFFT call into an exception that says what was being tried.
#pragma once

#include <cuda_runtime_api.h>
#include <cufft.h>

namespace spectrad {

void check(cudaError_t status, const char* attempt);
void check(cufftResult status, const char* attempt);

// For destructors: prints the failure instead.
void check_quietly(cudaError_t status, const char* attempt) noexcept;
void check_quietly(cufftResult status, const char* attempt) noexcept;

}  // namespace spectrad
