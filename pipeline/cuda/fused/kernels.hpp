// Compiles and launches the fused kernels. shapes.hpp chooses among them, and text.hpp writes them.
#pragma once

#include <future>
#include <map>

#include "pipeline/cuda/nvrtc.hpp"
#include "pipeline/device/backend.hpp"

namespace spectrad {

// Takes what `kernel_text` gives, and needs no GPU. Throws CompileError.
std::string compile_fused_text(const GpuLimits& gpu, const std::string& text);

class FusedKernels {
 public:
  FusedKernels(Backend& backend, const CudaStream& stream);
  ~FusedKernels();

  // Compiling goes on in the background, until `finish_compiling`.
  std::unique_ptr<Fused> plan(const Fusion& fusion, Count most_at_once);
  void finish_compiling();

 private:
  struct Family;
  class Launcher;

  Backend& backend_;
  const CudaStream& stream_;
  Scratch between_;  // These two are for frames that take two passes.
  Scratch means_;
  std::map<std::string, std::unique_ptr<Family>> families_;  // By their text.
};

}  // namespace spectrad
