// Chooses, compiles and launches the fused kernels of fused_kernels.inc.
#pragma once

#include <future>
#include <map>

#include "pipeline/cuda/nvrtc.hpp"
#include "pipeline/device/backend.hpp"

namespace spectrad {

class FusedKernels {
 public:
  FusedKernels(Backend& backend, const CudaStream& stream);
  ~FusedKernels();

  // Null where cuFFT has to do it. Compiling goes on in the background, until `finish_compiling`.
  std::unique_ptr<Fused> plan(const Fusion& fusion, Count most_at_once);
  void finish_compiling();

 private:
  struct Family;
  class Launcher;

  Backend& backend_;
  const CudaStream& stream_;
  Scratch between_;
  std::map<std::string, std::unique_ptr<Family>> families_;  // By the constants that make them.
};

}  // namespace spectrad
