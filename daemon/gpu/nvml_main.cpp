// `spectrad-nvml PCI_ADDRESS`: prints what NVIDIA's driver knows of one GPU, as a line of JSON each
// second and at each Xid. A call into a sick driver may never return, which is why this is a
// process. With `once` after the address, it prints one line and ends.
//
// The library comes with the driver and its header with an optional package. So it is loaded at run
// time, and the few declarations that are needed stand here, as NVML 13 has them.
#include <dlfcn.h>
#include <sys/prctl.h>

#include <chrono>
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

namespace {

using Json = nlohmann::ordered_json;
using Handle = void*;

enum Outcome { success = 0, timeout = 10, no_function = 13, gpu_is_lost = 15, reset_required = 16 };

struct Temperature {
  unsigned version = sizeof(Temperature) | 1U << 24U;
  int sensor = 0;
  int celsius = 0;
};

struct FieldValue {
  unsigned field = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency = 0;
  int type = 0;
  int outcome = 0;
  unsigned long long value = 0;  // A union, of which an `unsigned` is the low half.
};

struct EventData {
  Handle device = nullptr;
  unsigned long long type = 0;
  unsigned long long data = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

class Nvml {
 public:
  explicit Nvml(const char* pci_address) : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
    if (library_ == nullptr) throw std::runtime_error(::dlerror());
    // By its UUID, NVML would open other GPUs too, and none of those could be reset.
    int outcome = call("nvmlInit_v2");
    if (outcome == success) outcome = call("nvmlDeviceGetHandleByPciBusId_v2", pci_address, &gpu_);
    if (outcome != success && need_.empty())
      throw std::runtime_error("NVML gives error " + std::to_string(outcome));
    constexpr unsigned long long xid_events = 0x8;
    has_events_ = outcome == success && call("nvmlEventSetCreate", &events_) == success &&
                  call("nvmlDeviceRegisterEvents", gpu_, xid_events, events_) == success;
  }

  // What the GPU does not offer is left out.
  Json readings() {
    Json all = Json::object();
    if (gpu_ != nullptr) read_into(all);
    if (!need_.empty()) all["needs"] = need_;
    return all;
  }

  // Returns within a second.
  std::optional<unsigned long long> next_xid() {
    EventData event;
    const int outcome =
        has_events_ ? call("nvmlEventSetWait_v2", events_, &event, 1000U) : no_function;
    if (outcome == success) return event.data;
    if (outcome != timeout) std::this_thread::sleep_for(std::chrono::seconds(1));
    return std::nullopt;
  }

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    const int outcome = function != nullptr ? function(arguments...) : no_function;
    if (outcome == gpu_is_lost) need_ = "reboot";
    if (outcome == reset_required) need_ = "reset";
    return outcome;
  }

  template <class Number, class... Arguments>
  std::optional<Number> ask(const char* name, Arguments... arguments) {
    Number value = 0;
    return call(name, gpu_, arguments..., &value) == success ? std::optional(value) : std::nullopt;
  }

  void read_into(Json& all) {
    const auto add = [&all](const char* key, auto value, double factor = 1) {
      if (value) all[key] = static_cast<double>(*value) * factor;
    };
    // Drivers before 13 have the second of each pair of names, which is being retired.
    if (Temperature heat; call("nvmlDeviceGetTemperatureV", gpu_, &heat) == success) {
      all["temperature_celsius"] = heat.celsius;
    } else {
      add("temperature_celsius", ask<unsigned>("nvmlDeviceGetTemperature", 0));
    }
    auto reasons = ask<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons");
    if (!reasons) reasons = ask<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons");
    if (reasons) all["clock_reasons"] = *reasons;
    add("power_watts", ask<unsigned>("nvmlDeviceGetPowerUsage"), 1e-3);
    add("power_limit_watts", ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit"), 1e-3);
    add("ecc_corrected", ask<unsigned long long>("nvmlDeviceGetTotalEccErrors", 0, 0));
    add("ecc_uncorrected", ask<unsigned long long>("nvmlDeviceGetTotalEccErrors", 1, 0));
    add("pcie_width", ask<unsigned>("nvmlDeviceGetCurrPcieLinkWidth"));
    add("pcie_max_width", ask<unsigned>("nvmlDeviceGetMaxPcieLinkWidth"));
    add("pcie_generation", ask<unsigned>("nvmlDeviceGetCurrPcieLinkGeneration"));
    add("pcie_max_generation", ask<unsigned>("nvmlDeviceGetMaxPcieLinkGeneration"));
    FieldValue action{.field = 230};
    if (call("nvmlDeviceGetFieldValues", gpu_, 1, &action) == success && action.outcome == success)
      all["recovery_action"] = static_cast<unsigned>(action.value);
  }

  void* library_;
  Handle gpu_ = nullptr;
  Handle events_ = nullptr;
  bool has_events_ = false;
  std::string need_;  // If a call has told of one.
};

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2) throw std::runtime_error("this program is for spectrad to start");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  Nvml nvml(arguments[1]);
  while (std::cout << nvml.readings() << '\n' << std::flush && count == 2) {
    if (const auto xid = nvml.next_xid()) std::cout << Json{{"xid", *xid}} << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  if (count > 2) std::cerr << error.what();
  std::cout << R"({"error":)" << std::quoted(error.what()) << "}\n";
  return 1;
}
