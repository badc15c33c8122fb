#include "pipeline/cuda/nvrtc.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>

#include "pipeline/link/cache.hpp"

namespace spectrad {
namespace {

void check(nvrtcResult status, const char* attempt) {
  if (status == NVRTC_SUCCESS) return;
  throw std::runtime_error(fmt::format("cannot {}: {}", attempt, nvrtcGetErrorString(status)));
}

// The driver's codes are the runtime's.
void check(CUresult status, const char* attempt) {
  spectrad::check(static_cast<cudaError_t>(status), attempt);
}

// The runtime has loaded the driver. Linking it would keep this program from starting, and so from
// saying why there is no GPU, on a machine without one.
template <class Function>
Function* from_driver(const char* name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* found = driver != nullptr ? ::dlsym(driver, name) : nullptr;
  if (found == nullptr) throw std::runtime_error(fmt::format("the driver has no {}", name));
  return reinterpret_cast<Function*>(found);
}

#define FROM_DRIVER(name) from_driver<decltype(name)>(#name)

std::vector<int> known_architectures() {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "count NVRTC's architectures");
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()), "list NVRTC's architectures");
  return known;
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  spectrad::check(cudaDeviceGetAttribute(&value, which, 0), "describe the GPU");
  return value;
}

GpuLimits look_at_gpu() {
  GpuLimits gpu{10 * attribute(cudaDevAttrComputeCapabilityMajor) +
                    attribute(cudaDevAttrComputeCapabilityMinor),
                false, 0, attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin)};
  // For a GPU that is newer than NVRTC, the driver finishes the compiling.
  if (std::ranges::count(known_architectures(), gpu.architecture) == 0) {
    gpu = {GpuLimits::oldest().architecture, true, 0, gpu.shared_bytes};
  }
  if (std::getenv("SPECTRAD_OLDEST_GPU") != nullptr) gpu = GpuLimits::oldest();
  gpu.processors = attribute(cudaDevAttrMultiProcessorCount);
  return gpu;
}

std::string compile_afresh(const std::string& text, const std::vector<const char*>& options,
                           bool as_ptx) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, text.c_str(), "prelude", 0, nullptr, nullptr),
        "read a kernel");
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);
  const auto fetch = [program](auto measure, auto read) {
    std::size_t size = 0;
    check(measure(program, &size), "measure NVRTC's output");
    std::string output(size, '\0');
    check(read(program, output.data()), "read NVRTC's output");
    return output;
  };
  const nvrtcResult status =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (status == NVRTC_ERROR_COMPILATION)
    throw CompileError(fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  check(status, "compile a kernel");
  return as_ptx ? fetch(nvrtcGetPTXSize, nvrtcGetPTX) : fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace

const GpuLimits& GpuLimits::get() {
  static const GpuLimits gpu = look_at_gpu();
  return gpu;
}

std::string compile_for(const GpuLimits& gpu, const std::string& text,
                        std::vector<const char*> options) {
  const std::string target =
      fmt::format("-arch={}_{}", gpu.as_ptx ? "compute" : "sm", gpu.architecture);
  options.insert(options.end(), {target.c_str(), "-std=c++17"});
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor), "ask NVRTC's version");

  // A file ends with all that it was made from, so neither a torn one nor a namesake is used.
  const std::string key = fmt::format("{}.{} {}\n{}", major, minor, fmt::join(options, " "), text);
  const std::string name = fmt::format("{:016x}.kernel", std::hash<std::string>()(key));
  std::string cached = read_cached(name);
  if (!cached.ends_with(key))
    write_cached(name, cached = compile_afresh(text, options, gpu.as_ptx) + key);
  cached.resize(cached.size() - key.size());
  return cached;
}

JitKernel::JitKernel(const std::string& image, const char* name, int block_threads,
                     int shared_bytes)
    : block_threads_(block_threads), shared_bytes_(shared_bytes) {
  CUmodule module = nullptr;
  check(FROM_DRIVER(cuModuleLoadData)(&module, image.data()), "load a kernel");
  check(FROM_DRIVER(cuModuleGetFunction)(&function_, module, name), "find a kernel");
  check(FROM_DRIVER(cuFuncSetAttribute)(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        shared_bytes),
        "give a kernel its shared memory");
}

int JitKernel::resident_blocks(int cluster_blocks) const {
  // A few frames then take every path that millions do, which a sanitizer would not finish.
  if (std::getenv("SPECTRAD_FEW_BLOCKS") != nullptr) return 2 * cluster_blocks;
  if (cluster_blocks > 1) {
    check(FROM_DRIVER(cuFuncSetAttribute)(function_,
                                          CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
          "allow a kernel its clusters");
    const CUlaunchConfig one{static_cast<unsigned>(cluster_blocks), 1, 1,
                             static_cast<unsigned>(block_threads_), 1, 1,
                             static_cast<unsigned>(shared_bytes_)};
    int clusters = 0;
    check(FROM_DRIVER(cuOccupancyMaxActiveClusters)(&clusters, function_, &one),
          "count a kernel's clusters");
    return std::max(clusters, 1) * cluster_blocks;
  }
  int blocks = 0;
  check(FROM_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, function_, block_threads_,
                                                                 shared_bytes_),
        "count a kernel's blocks");
  return std::max(blocks, 1) * GpuLimits::get().processors;
}

void JitKernel::launch(unsigned blocks_across, unsigned blocks_down, const void* argument,
                       cudaStream_t stream) const {
  static const auto launch_kernel = FROM_DRIVER(cuLaunchKernel);
  void* arguments = const_cast<void*>(argument);
  check(launch_kernel(function_, blocks_across, blocks_down, 1, block_threads_, 1, 1, shared_bytes_,
                      stream, &arguments, nullptr),
        "start a kernel");
}

}  // namespace spectrad
