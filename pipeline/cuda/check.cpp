#include "pipeline/cuda/check.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <stdexcept>

namespace spectrad {

void check(cudaError_t status, const char* attempt) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(fmt::format("cannot {}: {} (CUDA error {})", attempt,
                                       cudaGetErrorString(status), static_cast<int>(status)));
}

void check(cufftResult status, const char* attempt) {
  if (status == CUFFT_SUCCESS) return;
  throw std::runtime_error(
      fmt::format("cannot {}: cuFFT error {}", attempt, static_cast<int>(status)));
}

void check_quietly(cudaError_t status, const char* attempt) noexcept {
  if (status != cudaSuccess) std::fprintf(stderr, "cannot %s: CUDA error %d\n", attempt, status);
}

void check_quietly(cufftResult status, const char* attempt) noexcept {
  if (status != CUFFT_SUCCESS) std::fprintf(stderr, "cannot %s: cuFFT error %d\n", attempt, status);
}

}  // namespace spectrad
