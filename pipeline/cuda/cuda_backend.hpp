// The primitives of a GPU, all on one stream.
#pragma once

#include "pipeline/cuda/correlator.hpp"
#include "pipeline/cuda/cufft.hpp"
#include "pipeline/cuda/fused/kernels.hpp"
#include "pipeline/cuda/nvrtc_kernel.hpp"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {

class CudaBackend final : public Backend {
 public:
  using Backend::Backend;

  const CudaStream& stream() const { return stream_; }
  CUstream_st* routine_stream() const override { return stream_.get(); }
  DeviceKind kind() const override { return DeviceKind::cuda; }

  std::unique_ptr<Fft> plan_fft(const Transform& transform, Precision precision,
                                Count most_at_once) override {
    return plan_cufft(transform, precision, most_at_once, stream_, *this, work_area_);
  }

  std::unique_ptr<Fused> fuse(const Fusion& fusion, Count most_at_once) override {
    return fused_.plan(fusion, most_at_once);
  }

  std::unique_ptr<Fused> correlate(const Correlation& correlation, Count batch_bytes) override {
    return correlators_.plan(correlation, batch_bytes);
  }

  void finish_loading() { fused_.finish_compiling(); }

  std::unique_ptr<Kernel> compile(const KernelSource& source) override {
    return compile_for_gpu(source, stream_);
  }

  void sweep(const SweepCall& call) override { launch_sweep(call, stream_.get()); }
  void find_means(const SweepCall& call) override { launch_means(call, stream_.get()); }
  void fold(const FoldCall& call) override { launch_fold(call, stream_.get()); }
  void inspect(const InspectCall& call) override { launch_inspect(call, stream_.get()); }

  void clear(double* sums, Count count, Folding folding) override {
    launch_clear(sums, count, folding, stream_.get());
  }

  void count_non_finite(const Source& source, Count samples, Count channels,
                        std::uint64_t* count) override {
    launch_count_non_finite(source, samples, channels, count, stream_.get());
  }

 private:
  std::byte* take(Count bytes) override {
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) return nullptr;
    check(status, "allocate device memory");
    // The padding between a task's outputs is downloaded with them, and should not be old data.
    check(cudaMemsetAsync(data, 0, bytes, stream_.get()), "clear device memory");
    stream_.synchronize();
    return static_cast<std::byte*>(data);
  }

  std::function<void(std::byte*)> releaser() const override {
    return [](std::byte* data) { check_quietly(cudaFree(data), "free device memory"); };
  }

  // CUDA has taken its own copy of pageable memory by the time the call returns.
  void copy_in(std::byte* destination, std::span<const std::byte> bytes) override {
    check(cudaMemcpyAsync(destination, bytes.data(), bytes.size(), cudaMemcpyHostToDevice,
                          stream_.get()),
          "upload a table");
  }

  CudaStream stream_;
  Scratch work_area_;
  FusedKernels fused_{*this, stream_};
  Correlators correlators_{*this, stream_.get()};
};

}  // namespace spectrad
