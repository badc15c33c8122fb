#include "pipeline/cuda/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "pipeline/cuda/handles.hpp"

namespace spectrad {

std::vector<Gpu> list_gpus() {
  // CUDA's own words for this are that the driver is too old.
  if (cuda_versions().first == 0) throw std::runtime_error("this machine has no NVIDIA driver");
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
    int mode = cudaComputeModeDefault;
    check(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index), "describe a GPU");
    gpus.push_back({uuid, model, properties.totalGlobalMem, pci_address(index),
                    mode == cudaComputeModeExclusiveProcess});
  }
  return gpus;
}

std::string pci_address(int gpu) {
  std::array<char, 32> address{};
  check(cudaDeviceGetPCIBusId(address.data(), address.size(), gpu), "locate a GPU");
  return address.data();
}

std::pair<int, int> cuda_versions() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "ask the driver's version");
  return {driver, CUDART_VERSION};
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

double measure_exchange(std::span<std::byte> input, std::span<std::byte> output,
                        std::chrono::duration<double> duration) {
  const CudaStream up;
  const CudaStream down;
  const PinnedRange pinned_input(input);
  const PinnedRange pinned_output(output);
  std::byte* memory = nullptr;
  check(cudaMalloc(reinterpret_cast<void**>(&memory), input.size() + output.size()),
        "allocate device memory");
  check(cudaMemcpy(memory + input.size(), output.data(), output.size(), cudaMemcpyHostToDevice),
        "upload");
  // As in a pipeline, each piece comes down while the next goes up.
  const CudaEvent uploaded;
  const auto exchange = [&](std::size_t pieces) {
    const std::size_t in = input.size() / pieces;
    const std::size_t out = output.size() / pieces;
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      uploaded.order(up, down);
      check(cudaMemcpyAsync(memory + piece * in, &input[piece * in], in, cudaMemcpyHostToDevice,
                            up.get()),
            "upload");
      check(cudaMemcpyAsync(&output[piece * out], memory + input.size() + piece * out, out,
                            cudaMemcpyDeviceToHost, down.get()),
            "download");
    }
  };
  const auto time_of = [&](std::size_t pieces) {
    constexpr int at_once = 4;
    int times = 0;
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> spent{};
    for (; spent < duration / 3;
         spent = std::chrono::steady_clock::now() - start, times += at_once) {
      for (int time = 0; time < at_once; ++time) exchange(pieces);
      up.synchronize();
      down.synchronize();
    }
    return spent.count() / times;
  };

  exchange(1);
  // Which size is fastest differs between machines, and a ceiling has to be the fastest.
  const double best = std::min({time_of(1), time_of(8), time_of(64)});
  check(cudaFree(memory), "free device memory");
  return best;
}

}  // namespace spectrad
