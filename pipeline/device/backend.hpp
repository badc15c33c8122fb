// The primitives that each kind of device implements, and the account of the memory it takes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/device/fold_call.hpp"
#include "pipeline/device/inspect_call.hpp"
#include "pipeline/device/kernel_call.hpp"
#include "pipeline/device/kernel_source.hpp"
#include "pipeline/device/routine_call.hpp"
#include "pipeline/graph/fusion.hpp"

namespace spectrad {

// Memory of a device.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// A buffer that several plans share, as large as the largest of them needs.
struct Scratch {
  Buffer buffer;
  Count bytes = 0;

  std::byte* get() const { return buffer.get(); }
};

class Fft {
 public:
  virtual ~Fft() = default;

  // Transforms `count` contiguous arrays. It may destroy the input.
  virtual void run(Count count, std::byte* input, std::byte* output) = 0;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const KernelCall& call) = 0;
};

class Fused {
 public:
  virtual ~Fused() = default;

  // True if the kernel needs no scratch memory per frame, so that a batch can be of any size.
  virtual bool takes_any_batch() const = 0;

  // With the source and tables of the first sweep, and the target of the last.
  virtual void run(const SweepCall& call) = 0;
};

// Calls run in order, but may return before they have finished.
class Backend {
 public:
  explicit Backend(std::optional<Count> memory_cap) : memory_cap_(memory_cap) {}
  virtual ~Backend() = default;

  // These throw Refusal past the cap, or when the device is full.
  Buffer allocate(Count bytes);
  void grow(Scratch& scratch, Count bytes);
  Buffer upload(const DeviceTable& table, Precision precision);

  // Puts other numbers into a table's buffer. The calls before this one still see the old ones.
  void overwrite(std::byte* buffer, const DeviceTable& table, Precision precision);

  virtual DeviceKind kind() const = 0;
  virtual CUstream_st* routine_stream() const { return nullptr; }

  virtual std::unique_ptr<Fft> plan_fft(const Transform& transform, Precision precision,
                                        Count most_at_once) = 0;
  virtual std::unique_ptr<Fused> fuse(const Fusion& fusion, Count most_at_once) = 0;
  // Null if the device has no better way than a sweep.
  virtual std::unique_ptr<Fused> correlate(const Correlation& /*correlation*/,
                                           Count /*batch_bytes*/) {
    return nullptr;
  }
  virtual std::unique_ptr<Kernel> compile(const KernelSource& source) = 0;
  virtual void sweep(const SweepCall& call) = 0;
  virtual void find_means(const SweepCall& call) = 0;  // As `detrend` would, into `call.totals`.
  virtual void fold(const FoldCall& call) = 0;
  virtual void inspect(const InspectCall& call) = 0;
  virtual void clear(double* sums, Count count, Folding folding) = 0;  // To their `empty_sum`.

  // Looks at the first `samples` elements of frame 0 in each channel, and adds to `count`.
  virtual void count_non_finite(const Source& source, Count samples, Count channels,
                                std::uint64_t* count) = 0;

 private:
  virtual std::byte* take(Count bytes) = 0;  // Null if there is not enough.
  virtual std::function<void(std::byte*)> releaser() const = 0;
  virtual void copy_in(std::byte* destination, std::span<const std::byte> bytes) = 0;

  std::optional<Count> memory_cap_;
  Count taken_ = 0;
};

}  // namespace spectrad
