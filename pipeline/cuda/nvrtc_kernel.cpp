#include "pipeline/cuda/nvrtc_kernel.hpp"

#include "pipeline/cuda/nvrtc.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;

std::string compile(const KernelSource& source, const GpuLimits& gpu) try {
  // 940 is a missing return, 549 a variable without a value, and 174 an expression without effect,
  // as in "x * 2,5". 2361 is a narrowing conversion, and 177 a name that goes unused.
  return compile_for(gpu, source.text, {"--diag-error=940,174,549", "--diag-suppress=2361,177"});
} catch (const CompileError& error) {
  source.refuse(error.what());
}

class NvrtcKernel final : public Kernel {
 public:
  NvrtcKernel(const KernelSource& source, const CudaStream& stream)
      : kernel_(compile(source, GpuLimits::get()), KernelSource::entry, block_threads),
        stream_(stream.get()) {}

  void run(const KernelCall& call) override {
    kernel_.launch(divide_up(call.frames * call.channels * call.elements, block_threads), 1, &call,
                   stream_);
  }

 private:
  JitKernel kernel_;
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Kernel> compile_for_gpu(const KernelSource& source, const CudaStream& stream) {
  return std::make_unique<NvrtcKernel>(source, stream);
}

void try_nvrtc(const KernelSource& source) {
  compile(source, GpuLimits::oldest());
}

}  // namespace spectrad
