#include "daemon/bench/run.hpp"

#include <cmath>
#include <ctime>
#include <numeric>
#include <random>

#include "config/product_settings.hpp"
#include "config/stage_settings.hpp"
#include "config/yaml.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/graph/sizing.hpp"

namespace spectrad {
namespace {

std::string free_socket_path() {
  return std::filesystem::temp_directory_path() /
         fmt::format("spectrad-bench-{:08x}.sock", std::random_device()());
}

// Each has the stages of the stream's one product, but for the last.
void add_products(StreamConfig& stream, Count frames) {
  const Count ring_bytes = stream.plan.input().ring_bytes;
  const std::string text = fmt::format("[max: {0}, min: {0}, kurtosis: {0}]", frames);
  for (const StageUse& reduction : read_stages(read_yaml_text(text, "bench", "stages"), {})) {
    Chain chain = stream.graph.chains.front();
    chain.name = reduction.kind->name;
    chain.stages.back() = reduction;
    stream.graph.chains.push_back(std::move(chain));
  }
  plan_products(stream);
  stream.plan.input().ring_bytes = ring_bytes;
}

Seconds computing_time(const std::vector<DeviceStatus>& devices) {
  Seconds total{};
  for (const DeviceStatus& device : devices) total += device.time_in[1];
  return total;
}

}  // namespace

BenchSetup::BenchSetup(Flags its_flags) : flags(std::move(its_flags)) {
  flags.set_default("cpu_threads", "1");
  Config config = configure({.frame = 1});
  hardware = fit_to_machine(config);
  hardware.watchdog.standby = false;
  // The CPU would take seconds over one result of 1024 long frames.
  averaged_frames = on_gpu() ? 1024 : 64;
}

const BenchSignal& BenchSetup::signal(const BenchJob& job) const {
  return signals_.try_emplace(job.format, job.format).first->second;
}

Config BenchSetup::configure(const BenchJob& job) const {
  Flags all = flags;
  all.set("format", job.format);
  // A producer writes the ring only once, so the tone has to join up with itself at the ring's end.
  const Count step = std::lcm(ring_step, signal(job).layout.bytes_of(BenchSignal::period));
  all.set("buffer", std::to_string(round_up(ring_bytes, step)));
  all.set("frame", std::to_string(job.frame));
  all.set("overlap", fmt::format("{{samples: {}}}", job.overlap));
  all.set("stages",
          fmt::format("[{}{}, fft, power: spectrum, average: {}]",
                      job.decimate > 0 ? fmt::format("zoom: {{frequency: {}, decimate: {}}}, ",
                                                     BenchSignal::frequency, job.decimate)
                                       : "",
                      job.polyphase ? "polyphase: 16" : "window: hann",
                      job.averaged_frames.value_or(averaged_frames)));
  const Setting any_port = text_setting("bench", "listen", "0");
  const bool is_shared = job.feed == Feed::shared_memory;
  std::vector source{is_shared ? text_setting("bench", "shared_memory", free_socket_path())
                               : any_port};
  if (job.feed == Feed::striped) source.push_back(text_setting("bench", "protocol", "framed"));
  Config config =
      read_config(all.configuration("bench", source, "psd",
                                    {any_port, text_setting("bench", "when_slow", "wait")}),
                  {}, all_kinds());
  StreamConfig& stream = config.streams.front();
  if (job.has_more_products) add_products(stream, job.averaged_frames.value_or(averaged_frames));
  if (!hardware.devices.empty()) fit_tasks(stream.plan, hardware);
  return config;
}

Command BenchSetup::python(const char* script, std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(),
                   {flags.path("python").value_or("python3"), "-I", "-c", script});
  return {std::move(arguments), {{"CUDA_VISIBLE_DEVICES", hardware.devices.front().uuid}}};
}

Health start_all_devices(Service& service) {
  service.start();
  Health health = service.health();
  while (std::ranges::count(health.devices, DeviceState::running, &DeviceStatus::state) <
         std::ssize(health.devices)) {
    service.engine().throw_if_failed();
    if (!health.problems.empty()) throw std::runtime_error(health.problems.front());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    health = service.health();
  }
  return health;
}

Seconds cpu_time(const std::vector<DeviceStatus>& devices) {
  Seconds total = time_on(CLOCK_PROCESS_CPUTIME_ID);
  for (const DeviceStatus& device : devices) {
    if (clockid_t clock = 0; ::clock_getcpuclockid(device.pid, &clock) == 0)
      total += time_on(clock);
  }
  return total;
}

Address address_in(const std::string& location) {
  return as_address(text_setting("", "", location));
}

BenchRun::BenchRun(const BenchSetup& setup, const BenchJob& job)
    : job_(job), signal_(setup.signal(job)), service_(setup.configure(job), setup.hardware) {
  const Health health = start_all_devices(service_);
  const StreamHealth& stream = health.streams.front();
  reader_.emplace(address_in(stream.outputs.front().location));
  if (job.feed == Feed::shared_memory) senders_.push_back(produce(signal_, stream.input_location));
  if (job.feed == Feed::tcp) senders_.push_back(flood(signal_, address_in(stream.input_location)));
  for (Count stripe = 0; job.feed == Feed::striped && stripe < BenchJob::stripes; ++stripe) {
    senders_.push_back(flood(signal_, address_in(stream.input_location), &pieces_));
  }
}

SampleIndex BenchRun::read() {
  const std::optional<WireReader::Message> message = reader_->next();
  const auto* data = message ? std::get_if<WireReader::Data>(&*message) : nullptr;
  if (data == nullptr || data->first_sample != next_) {
    throw std::runtime_error(fmt::format("the results broke off at sample {}", next_));
  }
  latest_count_ = data->count;
  return next_ += data->count * data->frames * reader_->description().hop;
}

void BenchRun::verify() const {
  const double level =
      BenchSignal::amplitude * BenchSignal::amplitude / (signal_.layout.format.complex ? 1 : 2);
  for (Count result = 0; result < latest_count_; ++result) {
    const std::vector<double> spectrum = reader_->values(result, 0);
    const auto peak = std::ranges::max_element(spectrum);
    const double frequency =
        static_cast<double>(peak - spectrum.begin()) / static_cast<double>(job_.frame);
    // One frame by itself has more noise in it.
    const double tolerance = job_.averaged_frames == 1 ? 0.05 : 0.01;
    if (frequency != (job_.decimate > 0 ? 0 : BenchSignal::frequency) ||
        !(std::abs(*peak / level - 1) < tolerance)) {
      throw std::runtime_error(
          fmt::format("a result is wrong: its peak is {} at {}", *peak, frequency));
    }
  }
}

BenchRun::Rate BenchRun::measure(Seconds duration) {
  const std::vector<DeviceStatus> devices = service_.health().devices;
  const auto read_for = [&](Seconds span) {
    const Instant start = Clock::now();
    SampleIndex end = read();
    while (Clock::now() - start < span) end = read();
    const std::tuple reached(end, Clock::now(), cpu_time(devices),
                             computing_time(service_.health().devices));
    verify();
    return reached;
  };
  read();
  const auto [first, start, cpu_start, device_start] = read_for(duration / 4);
  const auto [last, end, cpu_end, device_end] = read_for(duration);
  const auto samples = static_cast<double>(last - first);
  return {samples / Seconds(end - start).count(), samples / (cpu_end - cpu_start).count(),
          samples / (device_end - device_start).count()};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

std::string percent(double ratio) {
  return fmt::format("{:.1f}%", 100 * ratio);
}

}  // namespace spectrad
