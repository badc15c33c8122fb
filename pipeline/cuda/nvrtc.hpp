// Kernels that are compiled when the worker starts, for the GPU that it has.
#pragma once

#include <string>
#include <vector>

#include "pipeline/cuda/gpu_limits.hpp"
#include "pipeline/cuda/handles.hpp"

struct CUfunc_st;

namespace spectrad {

// Its message is the compiler's log.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// For any thread. What it has compiled before comes from the cache.
std::string compile_for(const GpuLimits& gpu, const std::string& text,
                        std::vector<const char*> options);

// Its module stays loaded until the worker ends.
class JitKernel {
 public:
  JitKernel(const std::string& image, const char* name, int block_threads, int shared_bytes = 0);

  // On the whole GPU. A kernel with clusters has to be told their size.
  int resident_blocks(int cluster_blocks = 1) const;
  void launch(unsigned blocks_across, unsigned blocks_down, const void* argument,
              cudaStream_t stream) const;

 private:
  CUfunc_st* function_ = nullptr;
  int block_threads_;
  int shared_bytes_;
};

}  // namespace spectrad
