#include "daemon/bench/workloads.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <csignal>
#include <numeric>
#include <sstream>

#include "daemon/bench/frames.hpp"
#include "daemon/bench/rates.hpp"
#include "daemon/bench/reader.hpp"
#include "daemon/cli/program.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/io/playback.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr const char* cupy_script =
#include "cupy_peer.text"
    ;

constexpr const char* arrays_script =
#include "arrays.text"
    ;

// One workload from a full ring. Its results are watched where the engine gives them to outputs.
// With a `socket`, they also go to a `shared_memory` output, which waits for its reader.
class WorkloadRun {
 public:
  WorkloadRun(const Workload& workload, Flags flags, const std::optional<std::string>& socket) {
    const Count frames = std::clamp<Count>(3 * GiB / workload.frame_bytes(), 1, 3);
    const Count lap = std::lcm(workload.frame_bytes(), ring_step);
    const Count ring_bytes =
        round_up(std::max(frames * workload.frame_bytes(), BenchSetup::ring_bytes), lap);
    flags.set("format", workload.format.name());
    flags.set("counts", "true");
    flags.set("channels", std::to_string(workload.channels));
    flags.set("planar", std::to_string(workload.channels > 1 ? workload.samples() : 1));
    flags.set("buffer", std::to_string(ring_bytes));
    flags.set("frame", format_shape(workload.shape));
    flags.set("precision", workload.in_double ? "double" : "single");
    flags.set("stages", workload.magnitude ? "fft, magnitude" : "fft");
    const Setting any_port = text_setting("bench", "listen", "0");
    const std::vector output{text_setting("bench", "shared_memory", socket.value_or("none")),
                             text_setting("bench", "when_slow", "wait")};
    Config config =
        read_config(flags.configuration("bench", {any_port}, "fft", output), {}, all_kinds());
    if (!socket) config.streams.front().products.front().outputs.clear();
    config.watchdog.standby = false;
    config.trace = flags.path("trace");
    const Hardware hardware = fit_to_machine(config);
    rounds_ = config.streams.front().plan.input().products.front().rounds;

    const Filler filler = [&workload](Count offset, std::span<std::byte> room) {
      workload.fill(offset, room);
    };
    service_.emplace(config, hardware,
                     [&](const std::string& name, const InputConfig& input, Ring& ring) {
                       return play(name, input, ring, {{make_full_ring(filler, ring_bytes)}});
                     });
    service_->tap([this](const DeliveryPointer& delivery) { receive(delivery); });
    if (!socket) service_->engine().observe([this](const TaskRecord& record) { strike(record); });
    for (const DeviceStatus& device : start_all_devices(*service_).devices)
      pids_.push_back(device.pid);
    if (!socket) wait_for([&] { return results_ > ring_bytes / workload.frame_bytes(); });
  }

  const std::vector<Round>& rounds() const { return rounds_; }
  std::vector<DeviceStatus> devices() const { return service_->health().devices; }

  double seconds_per_frame(Seconds duration) {
    const auto [first, start] =
        wait_for([before = results_.load(), this] { return results_ > before; });
    const auto [last, end] =
        wait_for([this, duration, since = start] { return latest_ - since >= duration; });
    return Seconds(end - start).count() / static_cast<double>(last - first);
  }

  // With `killing`, of a frame that loses a worker in the middle of each round.
  void verify_next(const Reference& reference, bool killing) {
    next_victim_ = killing ? 0 : std::ssize(rounds_);
    wait_for([this] { return kept_ != nullptr; });
    const DeliveryPointer delivery = std::exchange(kept_, nullptr);
    reference.verify(std::get<Results>(*delivery));
  }

 private:
  void receive(const DeliveryPointer& delivery) {
    const std::scoped_lock lock(mutex_);
    const auto* results = std::get_if<Results>(delivery.get());
    broken_ |= results == nullptr;
    results_ += results != nullptr ? results->count : 0;
    latest_ = Clock::now();
    if (next_victim_ == std::ssize(rounds_)) {
      next_victim_ = -1;
      kept_ = delivery;
    }
    changed_.notify_one();
  }

  void strike(const TaskRecord& record) {
    if (record.kind != Task::Kind::slab || record.slab.round != next_victim_) return;
    const Count slabs = rounds_[record.slab.round].slabs();
    if (record.slab.index < slabs / 4 || record.slab.index > slabs / 2) return;
    // A worker that has started again has another id, and is spared.
    if (const int pid = std::exchange(pids_[record.device], 0); pid != 0) {
      ::kill(pid, SIGKILL);
      ++next_victim_;
    }
  }

  template <class Condition>
  std::pair<Count, Instant> wait_for(Condition condition) {
    for (const Instant deadline = Clock::now() + 2min; Clock::now() < deadline;
         service_->engine().throw_if_failed()) {
      std::unique_lock lock(mutex_);
      if (broken_) break;
      if (changed_.wait_for(lock, 1s, condition)) return {results_, latest_};
    }
    throw std::runtime_error("the results broke off");
  }

  std::vector<Round> rounds_;
  std::vector<int> pids_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Count> results_ = 0;
  Instant latest_;
  bool broken_ = false;
  std::atomic<Count> next_victim_ = -1;  // The round. One past the last, the next result is kept.
  DeliveryPointer kept_;
  std::optional<Service> service_;
};

const Workload image_workload{
    "1040 x 1392 ru16, double", {Scalar::u16, false}, 1, {1040, 1392}, true, false, 4};
const Workload volume_workload{"512^3 rf32", {Scalar::f32, false}, 1, {512, 512, 512}};

const DeviceSpec& gpu_of(const BenchSetup& setup) {
  if (!setup.on_gpu()) throw Refusal("the workloads are measured against PCIe, and need a GPU");
  return setup.hardware.devices.front();
}

// Another process prints the seconds that a frame takes, and then the values at the reference's
// places.
double checked_seconds(const std::string& printed, const Reference& reference) {
  std::istringstream answer(printed);
  double seconds = 0;
  answer >> seconds;
  std::vector<std::complex<double>> values;
  for (double real = 0, imaginary = 0; answer >> real >> imaginary;)
    values.emplace_back(real, imaginary);
  reference.verify(values);
  return seconds;
}

double to_reader(const Workload& workload, const Reference& reference, const Flags& flags,
                 Seconds duration) {
  const std::string socket = temporary_path("sock");
  const WorkloadRun run(workload, flags, socket);
  Command command{{program_beside_this_one("spectrad-bench"), std::string(as_reader), socket,
                   std::to_string(duration.count()), workload.in_double ? "8" : "4",
                   workload.magnitude ? "1" : "2"}};
  for (const Count place : reference.places()) command.arguments.push_back(std::to_string(place));
  return checked_seconds(output_of(command, to_duration(2 * duration + 120s)), reference);
}

std::string job_of(const Workload& workload, const Reference& reference, Seconds duration) {
  return fmt::format(
      R"({{"shape":{},"channels":{},"batch":{},"complex":{},"integer":{},"double":{},"magnitude":{},"seconds":{},"places":{}}})",
      format_shape(workload.shape), workload.channels, workload.peer_batch, workload.format.complex,
      !workload.format.floating(), workload.in_double, workload.magnitude, duration.count(),
      format_shape(reference.places()));
}

// None if it cannot be run.
std::optional<double> in_python(const std::string& name, const Command& command,
                                const Reference& reference, std::map<int, int> passed = {}) {
  std::string printed;
  try {
    printed = output_of(command, 1h, std::move(passed));
  } catch (const std::runtime_error& error) {
    const std::string_view said = error.what();
    log::warning("{} was not run: {}", name, said.substr(said.rfind('\n') + 1));
    return std::nullopt;
  }
  return checked_seconds(printed, reference);
}

std::string in_words(double seconds) {
  return format_duration(Seconds(seconds));
}

}  // namespace

void bench_workloads(const BenchSetup& setup, Count rounds, Seconds duration) {
  const DeviceSpec& gpu = gpu_of(setup);
  Flags flags = setup.flags;
  flags.set("devices", gpu.name);
  Table table{{"WORKLOAD", "IN", "OUT", "A FRAME", "BARE COPIES", "RATIO", "LEAST", "MOST", "CUPY",
               "ITS RATIO"}};
  for (const Workload& workload : std::vector<Workload>{
           {"every magnitude of 4096 ci8", {Scalar::i8, true}, 1, {4096}, false, true, 0},
           {"360 x 131072 cf32, magnitudes", {Scalar::f32, true}, 360, {131072}, false, true, 15},
           image_workload,
           volume_workload}) {
    const Reference reference(workload);
    std::vector<double> times;
    std::vector<double> ceilings;
    std::vector<double> ratios;
    for (Count round = 0; round < rounds; ++round) {
      ceilings.push_back(
          bare_copies(gpu, workload.frame_bytes(), workload.result_bytes(), duration));
      times.push_back(to_reader(workload, reference, flags, duration));
      ratios.push_back(ceilings.back() / times.back());
    }
    const std::optional<double> peer =
        workload.peer_batch == 0
            ? std::nullopt
            : in_python(workload.name + " in CuPy",
                        setup.python(cupy_script, {job_of(workload, reference, duration)}),
                        reference);
    table.push_back(
        {workload.name, format_bytes(workload.frame_bytes()), format_bytes(workload.result_bytes()),
         in_words(median(times)), in_words(median(ceilings)), percent(median(ratios)),
         percent(std::ranges::min(ratios)), percent(std::ranges::max(ratios)),
         peer ? in_words(*peer) : "not run", peer ? percent(median(ceilings) / *peer) : ""});
  }
  fmt::print(
      "\nTransforms from a full ring to a reader in another process, on {}; medians of {} of "
      "{}\n\n",
      gpu.name, plural(rounds, "round"), format_duration(duration));
  print_table(table);
}

void bench_arrays(const BenchSetup& setup, Count rounds, Seconds duration) {
  constexpr int frame_descriptor = 3;
  const DeviceSpec& gpu = gpu_of(setup);
  Table table{{"WORKLOAD", "WAY", "A FRAME", "OF BARE COPIES", "TIMES CUPY"}};
  for (const Workload& workload : {image_workload, volume_workload}) {
    const Reference reference(workload);
    const SharedMemory frame = SharedMemory::create("spectrad-frame", workload.frame_bytes());
    workload.fill(0, frame.bytes());
    const double copies =
        bare_copies(gpu, workload.frame_bytes(), workload.result_bytes(), duration);
    std::optional<double> peer;
    for (const std::string way : {"CuPy", "Pipeline.map", "Pipeline.map from empty()"}) {
      const Command command =
          setup.python(arrays_script,
                       {job_of(workload, reference, duration), way, std::to_string(rounds)}, true);
      const std::optional<double> time =
          in_python(way, command, reference, {{frame_descriptor, frame.file().get()}});
      if (way == "CuPy") peer = time;
      table.push_back({workload.name, way, time ? in_words(*time) : "not run",
                       time ? percent(copies / *time) : "",
                       time && peer ? fmt::format("{:.2f}", *peer / *time) : ""});
    }
  }
  fmt::print("\nTransforms from NumPy arrays to NumPy arrays, on {}; medians of {} of {}\n\n",
             gpu.name, plural(rounds, "round"), format_duration(duration));
  print_table(table);
}

void bench_volume(const BenchSetup& setup, Count edge, Count rounds, Seconds duration) {
  const Workload workload{
      fmt::format("{}^3 cf32", edge), {Scalar::f32, true}, 1, {edge, edge, edge}};
  const Count bytes = workload.frame_bytes();
  const DeviceSpec& device = setup.hardware.devices.front();
  const Count cap = std::min<Count>(bytes / 8, 1'000'000'000);
  Flags flags = setup.flags;
  flags.set("devices", fmt::format("{0},{0},{0},{0}", device.name));
  flags.set("device_memory", std::to_string(cap));

  const bool gpu = device.kind == DeviceKind::cuda;
  const double exchange = gpu ? bare_copies(device, bytes, bytes, duration) : 0;
  const Reference reference(workload);
  WorkloadRun run(workload, flags, std::nullopt);
  std::vector<double> times(rounds);
  for (double& time : times) time = run.seconds_per_frame(duration);
  fmt::print("\nA volume of {} ({}) in {} of {}, on four workers of {} that may take {} each\n\n",
             workload.name, format_bytes(bytes), plural(std::ssize(run.rounds()), "round"),
             plural(run.rounds().front().slabs(), "slab"), device.name, format_bytes(cap));
  const double copies = exchange * static_cast<double>(run.rounds().size());
  const auto against = [&](double time) { return gpu ? fmt::format("{:.2f}", time / copies) : ""; };
  print_table({{"A VOLUME", "BARE COPIES", "TIMES THOSE", "LEAST", "MOST"},
               {in_words(median(times)), gpu ? in_words(copies) : "none", against(median(times)),
                against(std::ranges::min(times)), against(std::ranges::max(times))}});

  run.verify_next(reference, false);
  run.verify_next(reference, true);
  Count restarts = 0;
  Count redone = 0;
  for (const DeviceStatus& status : run.devices()) {
    restarts += status.restarts;
    redone += status.blocks_redone;
  }
  fmt::print(
      "\nRight at {} and by Parseval's sum, also with a worker killed in each round ({}, {} done "
      "again)\n",
      plural(std::ssize(reference.places()), "bin"), plural(restarts, "restart"),
      plural(redone, "slab"));
}

}  // namespace spectrad
