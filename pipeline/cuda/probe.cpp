#include "pipeline/cuda/probe.hpp"

#include <fmt/core.h>

#include "pipeline/cuda/handles.hpp"

namespace spectrad {

std::vector<Gpu> list_gpus() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "count the GPUs");
  std::vector<Gpu> gpus;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "describe a GPU");
    const std::string model = properties.name;
    std::string uuid = model.find(" MIG ") == std::string::npos ? "GPU" : "MIG";
    for (int place = 0; place < 16; ++place) {
      if (place == 0 || (place >= 4 && place <= 10 && place % 2 == 0)) uuid += '-';
      uuid += fmt::format("{:02x}", static_cast<unsigned char>(properties.uuid.bytes[place]));
    }
    gpus.push_back({uuid, model});
  }
  return gpus;
}

double measure_upload_rate(std::span<std::byte> ring, std::chrono::duration<double> duration) {
  const CudaStream stream;
  const PinnedRange pinned(ring);
  void* destination = nullptr;
  check(cudaMalloc(&destination, ring.size()), "allocate device memory");
  const auto upload = [&](int times) {
    for (int copy = 0; copy < times; ++copy) {
      check(cudaMemcpyAsync(destination, ring.data(), ring.size(), cudaMemcpyHostToDevice,
                            stream.get()),
            "upload");
    }
    stream.synchronize();
    return times * static_cast<double>(ring.size());
  };

  upload(1);
  double bytes = 0;
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> spent{};
  for (; spent < duration; spent = std::chrono::steady_clock::now() - start) bytes += upload(8);
  check(cudaFree(destination), "free device memory");
  return bytes / spent.count();
}

}  // namespace spectrad
