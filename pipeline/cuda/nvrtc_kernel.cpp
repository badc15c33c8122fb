#include "pipeline/cuda/nvrtc_kernel.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>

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

std::vector<int> known_architectures() {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "count NVRTC's architectures");
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()), "list NVRTC's architectures");
  return known;
}

// Machine code; or for a GPU that is newer than NVRTC, PTX that the driver finishes.
std::string compile(const KernelSource& source, int architecture) {
  const std::vector<int> known = known_architectures();
  const bool native = std::ranges::count(known, architecture) > 0;
  const std::string target = native ? fmt::format("-arch=sm_{}", architecture)
                                    : fmt::format("-arch=compute_{}", known.front());
  // 940 is a missing return, 549 a variable without a value, and 174 an expression without effect,
  // as in "x * 2,5". 2361 is a narrowing conversion, and 177 a name that goes unused.
  const std::vector options{target.c_str(), "-std=c++17", "--diag-error=940,174,549",
                            "--diag-suppress=2361,177"};

  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.text.c_str(), "prelude", 0, nullptr, nullptr),
        "read a kernel");
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);
  const auto fetch = [program](auto measure, auto read) {
    std::size_t size = 0;
    check(measure(program, &size), "measure NVRTC's output");
    std::string text(size, '\0');
    check(read(program, text.data()), "read NVRTC's output");
    return text;
  };
  const nvrtcResult status =
      nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (status == NVRTC_ERROR_COMPILATION)
    source.refuse(fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  check(status, "compile a kernel");
  return native ? fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN) : fetch(nvrtcGetPTXSize, nvrtcGetPTX);
}

int own_architecture() {
  int major = 0;
  int minor = 0;
  spectrad::check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0),
                  "describe the GPU");
  spectrad::check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0),
                  "describe the GPU");
  return 10 * major + minor;
}

// Its module stays loaded until the worker ends.
class NvrtcKernel final : public Kernel {
 public:
  NvrtcKernel(const KernelSource& source, const CudaStream& stream) : stream_(stream.get()) {
    const std::string image = compile(source, own_architecture());
    CUmodule module = nullptr;
    check(from_driver<decltype(cuModuleLoadData)>("cuModuleLoadData")(&module, image.data()),
          "load a kernel");
    check(from_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&function_, module,
                                                                            KernelSource::entry),
          "find a kernel");
  }

  void run(const KernelCall& call) override {
    constexpr unsigned block_threads = 256;
    const auto blocks = static_cast<unsigned>(
        divide_up(call.frames * call.channels * call.elements, block_threads));
    void* argument = const_cast<KernelCall*>(&call);
    check(launch_(function_, blocks, 1, 1, block_threads, 1, 1, 0, stream_, &argument, nullptr),
          "start a kernel");
  }

 private:
  cudaStream_t stream_;
  CUfunction function_ = nullptr;
  decltype(&cuLaunchKernel) launch_ = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
};

}  // namespace

std::unique_ptr<Kernel> compile_for_gpu(const KernelSource& source, const CudaStream& stream) {
  return std::make_unique<NvrtcKernel>(source, stream);
}

void try_nvrtc(const KernelSource& source) {
  compile(source, known_architectures().front());
}

}  // namespace spectrad
