// Takes all that a device needs to run a ring's passes: memory, FFT plans, compiled kernels and
// tables. Nothing more is taken once tasks run. What several rings can share is kept once.
#pragma once

#include <array>

#include "pipeline/device/backend.hpp"
#include "pipeline/device/plan_versions.hpp"
#include "pipeline/graph/batches.hpp"

namespace spectrad {

// A table's place on the device. It holds the numbers of the version that has used it last.
struct LoadedTable {
  Buffer buffer;
  DeviceTable held;

  // Uploads `wanted` first if it is not what the buffer holds.
  const std::byte* get(const DeviceTable& wanted, Precision precision, Backend& backend);
};

struct LoadedPass {
  std::vector<LoadedTable> tables;  // Of its sweep's operations, or of its routine.
  LoadedTable pairs;
  Fft* fft = nullptr;
  Kernel* kernel = nullptr;
  RoutineKernel routine;
  std::array<Fft*, 2> routine_ffts{};  // Forward and inverse.
  std::unique_ptr<Fused> fused;        // In place of all the pass's work.
  Count passes_done = 1;               // A fused kernel may do the next passes too.
};

struct LoadedRing {
  std::shared_ptr<const PlanVersions> versions;
  std::shared_ptr<const PassGraph> first;  // The version that it was loaded with.
  std::vector<LoadedPass> passes;          // By PlannedPass::index.
  std::vector<Batch> batches;              // By root.
  std::vector<SumPlaces> sum_places;       // By product.
  LoadedTable gains;
  LoadedTable levels;
};

// The buffers whose sizes WorkMemory gives.
struct WorkBuffers {
  std::array<Scratch, 2> between_passes;
  std::vector<Scratch> shared;
  Scratch sums;
  Scratch open_sums;
  Scratch means;
  Scratch for_routines;
  Scratch weights;
};

class Loader {
 public:
  // `batch_bytes` is what a pass should write at a time.
  Loader(Backend& backend, const RoutineKernels& routines, Count batch_bytes)
      : backend_(backend), routines_(routines), batch_bytes_(batch_bytes) {}

  // Throws Refusal if the device has no room, or a user's kernel does not compile.
  LoadedRing load(std::shared_ptr<const PlanVersions> versions);

  const WorkBuffers& buffers() const { return buffers_; }

 private:
  struct PlannedFft {
    Transform transform;
    Precision precision;
    Count most_at_once;
    std::unique_ptr<Fft> fft;
  };

  void load_branch(LoadedRing& ring, const Branch& branch, Batch batch);
  void load_passes(LoadedRing& ring, const Passes& passes, Precision precision, Batch batch);
  void load_routine(LoadedPass& loaded, const Routine& routine, Precision precision);
  LoadedTable load_table(const DeviceTable& table, Precision precision);
  Fft* plan_fft(const Transform& transform, Precision precision, Count most_at_once);
  void grow_buffers(const WorkMemory& needed);

  Backend& backend_;
  const RoutineKernels& routines_;
  Count batch_bytes_;
  WorkBuffers buffers_;
  std::vector<PlannedFft> ffts_;
  std::map<std::string, std::unique_ptr<Kernel>> kernels_;  // By their text.
};

}  // namespace spectrad
