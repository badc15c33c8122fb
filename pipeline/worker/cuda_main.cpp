// The worker program for NVIDIA GPUs.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "pipeline/cuda/cuda_device.hpp"
#include "pipeline/cuda/nvrtc_kernel.hpp"
#include "pipeline/cuda/probe.hpp"
#include "pipeline/cuda/resident.hpp"
#include "pipeline/link/numa.hpp"
#include "pipeline/link/shared_memory.hpp"
#include "pipeline/stages/routines.hpp"
#include "pipeline/worker/worker.hpp"

namespace spectrad {
namespace {

std::string list() {
  std::string lines;
  for (const Gpu& gpu : list_gpus())
    lines += fmt::format("{}\t{}\t{}\t{}\t{}\t{}\n", gpu.uuid, gpu.memory_bytes,
                         numa_node_of(gpu.pci_address), gpu.pci_address,
                         gpu.is_exclusive ? "exclusive" : "shared", gpu.model);
  return lines;
}

SharedMemory random_memory(Count bytes) {
  SharedMemory memory = SharedMemory::create("spectrad-ceiling", bytes);
  memory.take_pages();
  std::generate_n(reinterpret_cast<std::uint64_t*>(memory.data()), bytes / 8, std::mt19937_64());
  return memory;
}

double ceiling(Count /*frame*/, std::chrono::duration<double> duration) {
  return measure_upload_rate(random_memory(256 * MiB).bytes(), duration) / 2;
}

// In the same proportion, but enough to hide the start of a copy and no more.
double exchange(Count in, Count out, std::chrono::duration<double> duration) {
  const double scale = GiB / static_cast<double>(in + out);
  const auto scaled = [scale](Count bytes) {
    return random_memory(static_cast<Count>(static_cast<double>(bytes) * scale));
  };
  return measure_exchange(scaled(in).bytes(), scaled(out).bytes(), duration) / scale;
}

}  // namespace
}  // namespace spectrad

int main(int count, char** arguments) {
  using namespace spectrad;
  const auto routines = std::cref(cuda_routines());
  return worker_main(
      {DeviceKind::cuda, std::bind_front(open_cuda_device, routines), try_nvrtc, list, ceiling,
       exchange, std::bind_front(measure_resident_rate, routines), cuda_versions},
      {arguments, static_cast<std::size_t>(count)});
}
