#include "daemon/service/service.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

#include "pipeline/link/numa.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

// Says where in the configuration a refusal comes from.
template <class Action>
auto at(const std::string& place, Action action) {
  try {
    return action();
  } catch (const Refusal& refusal) {
    throw Refusal(place.empty() ? refusal.what() : place + ": " + refusal.what());
  }
}

std::vector<StreamPlan> plans_of(const Config& config) {
  std::vector<StreamPlan> plans(config.streams.size());
  std::ranges::transform(config.streams, plans.begin(), &StreamConfig::plan);
  return plans;
}

std::string why_not_in_slabs(const StreamConfig& stream) {
  for (std::size_t index = 0; index < stream.products.size(); ++index) {
    if (stream.plan.products[index].in_slabs()) {
      return "; a device holds every table whole, and a few planes across axis 0 and across axis 1";
    }
    if (stream.products[index].description.axes.size() > 1 && !stream.plan.products[index].recipe) {
      return "; frames are cut into slabs only in chains without detrend, reshape or a reduction";
    }
  }
  return "";
}

// A CPU that stands in for missing GPUs has the machine to itself. One that is listed has a core.
void give_threads(std::vector<DeviceSpec>& devices, const Config& config) {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof(allowed), &allowed);
  const Count spare_cores = config.device_memory ? 1 : std::clamp(CPU_COUNT(&allowed) - 1, 1, 8);
  for (DeviceSpec& device : devices) {
    if (device.kind != DeviceKind::cpu) continue;
    device.threads =
        config.cpu_threads.value_or(config.devices.empty() || device.fallback ? spare_cores : 1);
    if (device.threads > 1) device.model += ", " + plural(device.threads, "thread");
  }
}

// Before any thread starts or any ring is filled. A CPU device may run anywhere.
const Hardware& near_its_gpus(const Hardware& hardware) {
  std::set<int> nodes;
  for (const DeviceSpec& device : hardware.devices) {
    if (!device.fallback) nodes.insert(device.numa_node);
  }
  if (keep_near(nodes))
    log::info("keeping threads and rings near the GPUs, on NUMA node {}",
              fmt::join(nodes, " and "));
  return hardware;
}

Count share_of_cores(Count divisor) {
  return std::max<Count>(2, std::thread::hardware_concurrency() / divisor);
}

}  // namespace

Hardware fit_to_machine(Config& config) {
  Hardware hardware{at(config.devices_place, [&] { return find_devices(config.devices); }),
                    config.device_memory, config.watchdog};
  if (config.watchdog.cpu_fallback && !add_fallback(hardware.devices)) {
    config.warnings.emplace_back("fallback: cpu adds nothing, since a CPU is among the devices");
  }
  give_threads(hardware.devices, config);
  const Count cpus = std::ranges::count(hardware.devices, DeviceKind::cpu, &DeviceSpec::kind);
  const Count available = available_host_memory();
  Count shared = 0;
  Count working = 0;
  for (StreamConfig& stream : config.streams) {
    at(fmt::format("{}: stream {}", stream.place, in_quotes(stream.plan.name)),
       [&] { fit_tasks(stream.plan, hardware); });
    const MemoryNeeds needs = memory_needs(stream.plan, hardware);
    shared += needs.ring + needs.results;
    working = std::max(working, needs.device);
    if (shared + cpus * working > available) {
      throw Refusal(fmt::format(
          "{}: stream {} brings the memory needed to {}, with a ring of {} and {} for results, and "
          "{} is available; use a smaller buffer or frame, or fewer channels",
          stream.place, in_quotes(stream.plan.name), format_bytes(shared + cpus * working),
          format_bytes(needs.ring), format_bytes(needs.results), format_bytes(available)));
    }
    if (config.device_memory && needs.device > *config.device_memory) {
      throw Refusal(fmt::format("{}: stream {} needs {} on a device, but device_memory is {}{}",
                                stream.place, in_quotes(stream.plan.name),
                                format_bytes(needs.device + needs.device / 500),
                                format_bytes(*config.device_memory), why_not_in_slabs(stream)));
    }
  }
  return hardware;
}

Service::Service(Config config, const Hardware& hardware, const InputMaker& input_maker)
    : config_(std::move(config)),
      engine_(near_its_gpus(hardware), plans_of(config_)),
      ingest_threads_("ingest", share_of_cores(2)),
      output_threads_("output", share_of_cores(4)),
      http_thread_("http", 1) {
  if (config_.http) {
    const auto healthz = [this] {
      const Health now = health();
      return HttpReply{now.serving() ? 200U : 503U, "application/json", to_json(now)};
    };
    http_ = at(config_.http_place, [&] {
      return make_http_server(*config_.http, {{"/healthz", healthz}}, http_thread_.next());
    });
  }
  for (Count index = 0; index < std::ssize(config_.streams); ++index) {
    const StreamConfig& wanted = config_.streams[index];
    Stream& stream = streams_.emplace_back();
    stream.input = at(wanted.input.place, [&] {
      return input_maker(wanted.plan.name, wanted.input, engine_.ring(index), ingest_threads_);
    });
    for (Count product = 0; product < std::ssize(wanted.products); ++product) {
      const Description& description = wanted.products[product].description;
      for (const OutputConfig& target : wanted.products[product].outputs) {
        auto output =
            at(target.place, [&] { return make_output(target, description, output_threads_); });
        engine_.add_receiver(
            index, product,
            [&to = *output](const DeliveryPointer& delivery) { to.deliver(delivery); },
            [&to = *output] { to.expect_results(); });
        stream.outputs.emplace_back(description.product, std::move(output));
      }
    }
  }
  if (config_.trace) {
    Trace& trace = trace_.emplace(*config_.trace, hardware, plans_of(config_));
    engine_.observe([&trace](const TaskRecord& record) { trace.add(record); });
  }
  if (config_.drills) {
    at(config_.control_place, [this] {
      control_.emplace(config_.control.value_or(default_control_path()),
                       [this](const std::string& request) { return obey(request); });
    });
  }
}

Service::~Service() {
  halt();
}

std::optional<Address> Service::http_address() const {
  return http_ ? std::optional(http_->address()) : std::nullopt;
}

void Service::start(const std::function<void(Count, Count)>& allocation_progress) {
  if (http_) http_->start();
  for (const Stream& stream : streams_) {
    for (const auto& [product, output] : stream.outputs) output->start();
  }
  engine_.start(allocation_progress);
  for (const Stream& stream : streams_) stream.input->start();
}

Health Service::health() const {
  Health health{Clock::now() - born_};
  const std::optional<EngineStatus> engine = engine_.status();
  if (engine) {
    health.devices = engine->devices;
  } else {
    health.problems.emplace_back("the engine's thread does not answer");
  }
  for (std::size_t index = 0; engine && index < streams_.size(); ++index) {
    const StreamConfig& config = config_.streams[index];
    const Input& input = *streams_[index].input;
    StreamHealth stream{config.plan.name,          input.kind(),   input.location(),
                        config.input.idle_timeout, input.status(), engine->streams[index]};
    for (const auto& [product, output] : streams_[index].outputs) {
      stream.outputs.push_back({product, output->kind(), output->location(), output->status()});
    }
    health.streams.push_back(std::move(stream));
  }
  judge(health, Clock::now());
  return health;
}

void Service::stop_inputs() {
  for (const Stream& stream : streams_) stream.input->stop();
}

bool Service::wait_until_done(Duration timeout) {
  const auto ended = [](const Stream& stream) {
    const InputState state = stream.input->status().state;
    return state == InputState::ended || state == InputState::failed;
  };
  const auto flushed = [](const Stream& stream) {
    return std::ranges::all_of(stream.outputs,
                               [](const auto& entry) { return entry.second->status().flushed; });
  };
  // Each condition can still change while the one before it is false, so the order matters.
  for (const Instant deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    engine_.throw_if_failed();
    if (std::ranges::all_of(streams_, ended) && engine_.drained() &&
        std::ranges::all_of(streams_, flushed)) {
      return true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

void Service::finish() {
  halt();
  for (const Stream& stream : streams_) {
    for (const auto& [product, output] : stream.outputs) output->finish();
  }
}

// "drill FAULT DEVICE"
std::string Service::obey(const std::string& request) {
  for (std::size_t index = 0; index < fault_names.size(); ++index) {
    const std::string prefix = fmt::format("drill {} ", fault_names.at(index));
    if (!request.starts_with(prefix)) continue;
    const std::string device = request.substr(prefix.size());
    engine_.drill(device, static_cast<Fault>(index));
    return fmt::format("{}: rehearsing {}; the log and the health tell what follows", device,
                       fault_names.at(index));
  }
  throw Refusal("unknown request " + in_quotes(request));
}

void Service::halt() {
  control_.reset();
  http_thread_.stop();
  ingest_threads_.stop();
  engine_.stop();
  output_threads_.stop();
}

}  // namespace spectrad
