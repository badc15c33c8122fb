// The part of `spectrad doctor` that looks at the devices. Each has to do a small job through the
// daemon's own engine, since only that shows that the driver, the libraries and the build all fit.
#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "config/yaml.hpp"
#include "daemon/cli/findings.hpp"
#include "daemon/gpu/gpu_watch.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/service/service.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// Why the device cannot run those products on a little noise. Empty if it can. The watchdog gives
// each new worker a block whose answer is known, so wrong numbers are a failure too.
std::string failure_of(const std::string& device, std::string_view products, Count channels = 1) {
  const std::string text = fmt::format(
      "{{devices: ['{}'], watchdog: {{standby: false}}, streams: {{trial: {{input: {{generator: "
      "{{noise: 0.1, samples: 1024}}, format: ci8, channels: {}, buffer: 1MiB}}, products: "
      "{{{}}}}}}}}}",
      device, channels, products);
  try {
    Config config = read_config(read_yaml_text(text, "the trial", "the trial"), {}, all_kinds());
    const Hardware hardware = fit_to_machine(config);
    Service service(config, hardware);
    service.start();
    for (bool is_done = false; !is_done;) {
      is_done = service.wait_until_done(20ms);
      if (const auto failure = service.health().devices.front().last_failure)
        return failure->reason;
    }
    service.finish();
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

// The first frame takes a fused kernel, and the second the FFT library.
constexpr std::string_view spectra_products =
    "fused: {frame: 1024, stages: [window: hann, fft, power]}, "
    "general: {frame: 1001, stages: [fft]}";

void examine_cpu(DeviceFindings& all) {
  if (const std::string failure = failure_of("cpu", spectra_products); !failure.empty()) {
    all.findings.push_back(
        {Verdict::problem, "cpu", failure,
         "spectrad-worker-cpu has to stand beside spectrad, from the same build"});
    return;
  }
  all.usable.emplace_back("cpu");
  all.findings.push_back(
      {Verdict::ok, "cpu",
       plural(std::thread::hardware_concurrency(), "core") + "; it computes correctly"});
  if (!failure_of("cpu", "own: {frame: 1024, stages: [kernel: x * 2]}").empty()) {
    all.findings.push_back({Verdict::note, "cpu", "it cannot compile the stage `kernel`",
                            "to run code of your own, install g++, or name a compiler in CXX"});
  }
}

// Without a driver, only the bus can tell. WSL and a Jetson have devices of their own.
bool has_nvidia_hardware() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/bus/pci/devices", ignored)) {
    std::string vendor;
    std::string kind;
    std::ifstream(entry.path() / "vendor") >> vendor;
    std::ifstream(entry.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;
  }
  return std::ranges::any_of(
      std::array{"/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1", "/dev/nvmap"},
      [&](const char* path) { return std::filesystem::exists(path, ignored); });
}

std::string cuda_name(int version) {
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

// A driver runs programs of its own major version of CUDA, and of all earlier ones.
Finding examine_driver() {
  const std::string worker = worker_program(DeviceKind::cuda);
  Finding no_gpu{Verdict::ok, "driver", "there is no NVIDIA GPU, so the CPU does the work"};
  if (!std::filesystem::exists(worker)) {
    if (!has_nvidia_hardware()) return no_gpu;
    return {Verdict::problem, "driver",
            "there is an NVIDIA GPU, but this build has no worker for it",
            "install the package spectrad-cuda; or install NVIDIA's driver and the toolkit of "
            "CUDA 12 or 13, and build again"};
  }
  int driver = 0;
  int build = 0;
  try {
    std::istringstream(output_of({{worker, "versions"}}, 60s)) >> driver >> build;
  } catch (const std::runtime_error& error) {
    return {Verdict::problem, "driver",
            fmt::format("the CUDA worker does not start: {}", error.what()),
            "install cuFFT and NVRTC of the CUDA that built it, or put their folder into "
            "LD_LIBRARY_PATH"};
  }
  const char* least = build >= 13000 ? "580" : "525";
  if (driver == 0 && !has_nvidia_hardware()) return no_gpu;
  if (driver == 0) {
    return {Verdict::problem, "driver", "there is an NVIDIA GPU, but no driver for CUDA",
            fmt::format("install NVIDIA's driver {} or later. A container needs --gpus", least)};
  }
  const std::string fact =
      fmt::format("it supports {}, and this build is of {}", cuda_name(driver), cuda_name(build));
  if (driver / 1000 >= build / 1000) return {Verdict::ok, "driver", fact};
  return {Verdict::problem, "driver", fact,
          fmt::format("install NVIDIA's driver {} or later{}", least,
                      driver >= 12000 ? ", or build spectrad with " + cuda_name(driver) : "")};
}

// The generation falls while a GPU is idle, so the highest that it can reach is what counts.
Finding examine_link(const std::string& gpu, const std::map<std::string, double>& readings) {
  const double lanes = readings.at("pcie_width");
  const double most = readings.at("pcie_max_width");
  const double generation = readings.at("pcie_max_generation");
  const double lane_bytes = generation < 3 ? 250e6 * generation : 985e6 * std::exp2(generation - 3);
  const std::string fact =
      fmt::format("its link is PCIe {} with {} of {} lanes: at most {}", generation, lanes, most,
                  format_si(lanes * lane_bytes, "B/s", 2));
  if (lanes >= most) return {Verdict::ok, gpu, fact};
  return {Verdict::note, gpu, fact,
          "the link limits the rate. Reseat the card, or give it a wider slot"};
}

void examine_gpu(const DeviceSpec& gpu, DeviceFindings& all) {
  const auto add = [&](Verdict verdict, std::string fact, std::string advice = "") {
    all.findings.push_back({verdict, gpu.name, std::move(fact), std::move(advice)});
  };
  const std::string title = fmt::format("{}, {}", gpu.model, format_bytes(gpu.memory_bytes));
  const GpuHealth health = read_health_once(gpu);
  if (!health.need.empty()) {
    return add(Verdict::problem, fmt::format("{}; its driver asks for a {}", title, health.need),
               health.need == "reset" ? "end all that uses it, and run nvidia-smi --gpu-reset"
                                      : "reboot the machine");
  }
  if (const std::string failure = failure_of(gpu.name, spectra_products); !failure.empty()) {
    add(Verdict::problem, fmt::format("{}; {}", title, failure),
        "if other programs fill it, end them. If this build has no code for it, build on this "
        "machine; it has to be a Turing or later. Meanwhile, leave it out of `devices`");
  } else {
    all.usable.push_back(gpu.name);
    add(Verdict::ok, title + "; it computes correctly");
    const std::string lack =
        failure_of(gpu.name, "pairs: {frame: 64, stages: [fft, cross: all, average: 16]}", 16);
    if (!lack.empty()) add(Verdict::note, lack, "only correlators need this. Install cuBLAS");
  }
  if (!health.error.empty()) {
    add(Verdict::note, "its health and its link cannot be read: " + health.error,
        "install libnvidia-ml.so.1, which comes with the driver");
  }
  if (std::ranges::all_of(std::array{"pcie_width", "pcie_max_width", "pcie_max_generation"},
                          [&](const char* key) { return health.readings.contains(key); }))
    all.findings.push_back(examine_link(gpu.name, health.readings));
  for (const auto& [cause, is_on] : health.throttling) {
    if (is_on && cause != "power_cap")
      add(Verdict::note, "it is slowed down, by " + cause,
          "look at its cooling and its power cables");
  }
  if (gpu.is_exclusive) {
    add(Verdict::note, "it is in exclusive-process mode, so it can have no standby",
        "for quick recovery from a hang, run nvidia-smi --compute-mode=DEFAULT");
  }
}

}  // namespace

DeviceFindings examine_devices() {
  DeviceFindings all;
  examine_cpu(all);
  if (all.findings.emplace_back(examine_driver()).verdict != Verdict::ok) return all;
  const Gpus gpus = find_gpus();
  if (gpus.found.empty() && has_nvidia_hardware()) {
    all.findings.push_back({Verdict::problem, "driver", "no GPU is usable: " + gpus.why_none,
                            "see what nvidia-smi says, and whether CUDA_VISIBLE_DEVICES hides it"});
  }
  for (const DeviceSpec& gpu : gpus.found) examine_gpu(gpu, all);
  return all;
}

}  // namespace spectrad
