// The worker program for NVIDIA GPUs.
#include <algorithm>
#include <random>

#include "pipeline/cuda/cuda_device.hpp"
#include "pipeline/cuda/probe.hpp"
#include "pipeline/link/shared_memory.hpp"
#include "pipeline/worker/worker.hpp"

namespace spectrad {
namespace {

std::string list() {
  std::string lines;
  for (const Gpu& gpu : list_gpus()) lines += gpu.uuid + "\t" + gpu.model + "\n";
  return lines;
}

double ceiling(Count /*frame*/, std::chrono::duration<double> duration) {
  const SharedMemory ring = SharedMemory::create("spectrad-ceiling", 256 * MiB);
  std::generate_n(reinterpret_cast<std::uint64_t*>(ring.data()), ring.size() / 8,
                  std::mt19937_64());
  return measure_upload_rate(ring.bytes(), duration) / 2;
}

}  // namespace
}  // namespace spectrad

int main(int count, char** arguments) {
  using namespace spectrad;
  return worker_main({DeviceKind::cuda, open_cuda_device, list, ceiling},
                     {arguments, static_cast<std::size_t>(count)});
}
