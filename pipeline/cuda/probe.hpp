// Questions about the GPUs, which the daemon asks through a short-lived worker program.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

namespace spectrad {

struct Gpu {
  std::string uuid;  // As CUDA_VISIBLE_DEVICES takes it.
  std::string model;
  std::size_t memory_bytes;
  std::string pci_address;
  bool is_exclusive;  // Only one process can use it at a time.
};

std::vector<Gpu> list_gpus();
std::string pci_address(int gpu);
std::pair<int, int> cuda_versions();  // As WorkerProgram::versions gives them.

// Bytes a second of bare, back-to-back copies of `ring` to the first GPU: this device's ceiling.
double measure_upload_rate(std::span<std::byte> ring, std::chrono::duration<double> duration);

// Seconds that it takes to upload `input` and download `output`, both at once, again and again.
double measure_exchange(std::span<std::byte> input, std::span<std::byte> output,
                        std::chrono::duration<double> duration);

}  // namespace spectrad
