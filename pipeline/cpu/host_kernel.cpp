#include "pipeline/cpu/host_kernel.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <system_error>

#include "pipeline/link/child_process.hpp"

namespace spectrad {
namespace {

constexpr auto compile_timeout = std::chrono::seconds(30);

// The library is a file in memory, so no folder has to be both writable and executable.
class Library {
 public:
  explicit Library(const KernelSource& source) : file_(memory_file("kernel")) {
    const char* chosen = std::getenv("CXX");
    const std::string compiler = chosen != nullptr && *chosen != '\0' ? chosen : "c++";
    const Descriptor text = memory_file("kernel-source");
    write_at(text, std::as_bytes(std::span(source.text)), 0);
    try {
      // A loop that never ends has to stay one, and not become whatever the optimiser likes.
      output_of({{compiler, "-std=c++17", "-O3", "-march=native", "-fno-math-errno",
                  "-fno-finite-loops", "-shared", "-fPIC", "-nostdinc", "-Werror=return-type",
                  "-Werror=unused-value", "-Werror=uninitialized", "-Wno-narrowing",
                  "-Wfatal-errors", "-x", "c++", "-", "-o", "/proc/self/fd/3"},
                 {{"LC_ALL", "C"}}},
                compile_timeout, {{0, text.get()}, {3, file_.get()}});
    } catch (const std::system_error& error) {
      throw Refusal(
          fmt::format("has a kernel, which on the CPU needs a C++ compiler: {}; install g++, or "
                      "name one in CXX",
                      error.what()));
    } catch (const std::runtime_error& error) {
      source.refuse(error.what());
    }
    library_.reset(::dlopen(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), RTLD_NOW));
    if (library_) entry_ = reinterpret_cast<Entry>(::dlsym(library_.get(), KernelSource::entry));
    if (entry_ == nullptr) source.refuse(::dlerror());
  }

  void run(const KernelCall& call) const { entry_(call); }

 private:
  using Entry = void (*)(KernelCall);
  struct Close {
    void operator()(void* library) const { ::dlclose(library); }
  };

  Descriptor file_;  // Stays open, since libraries are told apart by their paths.
  std::unique_ptr<void, Close> library_;
  Entry entry_ = nullptr;
};

// A worker's threads each ask for the same kernel, one after another.
class HostKernel final : public Kernel {
 public:
  explicit HostKernel(const KernelSource& source) {
    static std::map<std::string, Library> compiled;
    library_ = &compiled.try_emplace(source.text, source).first->second;
  }

  void run(const KernelCall& call) override { library_->run(call); }

 private:
  const Library* library_;
};

}  // namespace

std::unique_ptr<Kernel> compile_for_cpu(const KernelSource& source) {
  return std::make_unique<HostKernel>(source);
}

}  // namespace spectrad
