// Move-only owners of CUDA streams, events and pinned ranges.
#pragma once

#include <chrono>
#include <memory>
#include <span>

#include "pipeline/cuda/check.hpp"

namespace spectrad {

class CudaStream {
 public:
  CudaStream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    stream_.reset(stream);
  }

  cudaStream_t get() const { return stream_.get(); }
  void synchronize() const { check(cudaStreamSynchronize(get()), "wait for a stream"); }

 private:
  struct Destroy {
    void operator()(cudaStream_t stream) const {
      check_quietly(cudaStreamDestroy(stream), "destroy a stream");
    }
  };
  std::unique_ptr<CUstream_st, Destroy> stream_;
};

class CudaEvent {
 public:
  explicit CudaEvent(unsigned flags = cudaEventDisableTiming) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, flags), "create an event");
    event_.reset(event);
  }

  void record(const CudaStream& stream) const {
    check(cudaEventRecord(event_.get(), stream.get()), "record an event");
  }

  // What is given to `next` from now on waits for what `previous` has been given so far.
  void order(const CudaStream& previous, const CudaStream& next) const {
    if (&previous == &next) return;
    record(previous);
    hold_up(next);
  }

  // What is given to `next` from now on waits for the event, as it was last recorded.
  void hold_up(const CudaStream& next) const {
    check(cudaStreamWaitEvent(next.get(), event_.get(), 0), "order two streams");
  }

  void wait() const { check(cudaEventSynchronize(event_.get()), "finish a task"); }

  bool has_passed() const {
    const cudaError_t status = cudaEventQuery(event_.get());
    if (status != cudaErrorNotReady) check(status, "look at an event");
    return status == cudaSuccess;
  }

  std::chrono::duration<float, std::milli> since(const CudaEvent& earlier) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, earlier.event_.get(), event_.get()), "time a task");
    return std::chrono::duration<float, std::milli>(milliseconds);
  }

 private:
  struct Destroy {
    void operator()(cudaEvent_t event) const {
      check_quietly(cudaEventDestroy(event), "destroy an event");
    }
  };
  std::unique_ptr<CUevent_st, Destroy> event_;
};

// Host memory that the GPU can copy from and to by itself.
class PinnedRange {
 public:
  explicit PinnedRange(std::span<std::byte> range) {
    check(cudaHostRegister(range.data(), range.size(), cudaHostRegisterDefault), "pin host memory");
    start_.reset(range.data());
  }

 private:
  struct Unpin {
    void operator()(std::byte* start) const {
      check_quietly(cudaHostUnregister(start), "unpin host memory");
    }
  };
  std::unique_ptr<std::byte, Unpin> start_;
};

}  // namespace spectrad
