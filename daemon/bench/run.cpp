#include "daemon/bench/run.hpp"

#include <cmath>
#include <complex>
#include <ctime>
#include <fstream>
#include <numbers>
#include <numeric>
#include <random>
#include <sstream>

#include "config/product_settings.hpp"
#include "config/stage_settings.hpp"
#include "config/yaml.hpp"
#include "daemon/cli/program.hpp"
#include "daemon/formats/npy/npy.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/graph/sizing.hpp"

namespace spectrad {
namespace {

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

std::vector<Setting> source_for(const BenchJob& job) {
  if (job.feed == Feed::shared_memory)
    return {text_setting("bench", "shared_memory", temporary_path("sock"))};
  if (job.feed == Feed::packets) {
    const std::vector ports(job.sockets, text_setting("bench", "vita49", "0"));
    if (job.pace) return {ports.front()};
    // Each socket has a sender thread of its own, and the scheduler may hold any of them up.
    return {{"bench", "vita49", Setting::Kind::list, "", ports},
            text_setting("bench", "threads", std::to_string(job.threads)),
            text_setting("bench", "reorder", "500ms"),
            text_setting("bench", "when_full", "wait")};
  }
  return {text_setting("bench", "listen", "0"),
          text_setting("bench", "protocol", job.feed == Feed::striped ? "framed" : "raw")};
}

constexpr double gain_for_bytes = 8;

std::string stages_for_each_frame(const BenchJob& job, const std::string& beams) {
  if (job.ending == BenchEnding::pairs) return "fft, cross: all";
  if (job.ending == BenchEnding::pairs_of_bytes)
    return fmt::format("fft, quantize: {{gain: {}}}, cross: all", gain_for_bytes);
  if (job.ending == BenchEnding::beams) return fmt::format("fft, combine: '{}', power", beams);
  return fmt::format("{}{}{}, fft, {}",
                     job.decimate > 0 ? fmt::format("zoom: {{frequency: {}, decimate: {}}}, ",
                                                    BenchSignal::frequency, job.decimate)
                                      : "",
                     job.detrends ? "detrend, " : "",
                     job.polyphase ? "polyphase: 16" : "window: hann",
                     job.ending == BenchEnding::stokes ? "cross: {pairs: stokes, scaling: spectrum}"
                                                       : "power: spectrum");
}

// A fan, of which the second points at the tone.
void write_beams(const std::string& path, Count channels, Count beams) {
  std::ofstream file(path, std::ios::binary);
  file << npy_output().make_encoding({.complex = true, .channels = channels})->head(beams);
  for (Count index = 0; index < beams * channels; ++index) {
    const Count radians = (index / channels - 1) * (index % channels);
    const auto weight = std::polar(1 / static_cast<float>(channels), static_cast<float>(radians));
    file.write(reinterpret_cast<const char*>(&weight), sizeof(weight));
  }
}

// How much greater the tone's bin is than the tone's power.
double gain_of(const BenchJob& job) {
  if (!job.is_for_array()) return job.ending == BenchEnding::stokes ? 2 : 1;
  return std::pow(static_cast<double>(job.frame) *
                      (job.ending == BenchEnding::pairs_of_bytes ? gain_for_bytes : 1),
                  2);
}

Seconds computing_time(const std::vector<DeviceStatus>& devices) {
  Seconds total{};
  for (const DeviceStatus& device : devices) total += device.time_in[1];
  return total;
}

}  // namespace

std::string temporary_path(std::string_view extension) {
  return std::filesystem::temp_directory_path() /
         fmt::format("spectrad-bench-{:08x}.{}", std::random_device()(), extension);
}

std::string BenchJob::name() const {
  std::string text = std::to_string(frame);
  if (overlap > 0) text += fmt::format(", {}% overlap", (100 * overlap + frame / 2) / frame);
  if (decimate > 0) text += fmt::format(", zoomed by {}", decimate);
  if (format != BenchJob{}.format) text += " " + format;
  if (channels > 1 && ending != BenchEnding::stokes) text += ", " + plural(channels, "channel");
  if (answer) return text + ", " + answer->name;
  if (detrends) text += ", detrend";
  if (polyphase) text += ", 16 taps";
  if (ending == BenchEnding::beams) return text + " to " + plural(beams, "beam");
  text += std::array{"", ", Stokes", ", all pairs", ", quantize, all pairs"}.at(
      static_cast<std::size_t>(ending));
  return reduction == BenchJob{}.reduction ? text : text + ", " + reduction;
}

BenchSetup::BenchSetup(Flags its_flags) : flags(std::move(its_flags)) {
  flags.set_default("cpu_threads", "1");
  Config config = configure({.frame = 1});
  hardware = fit_to_machine(config);
  hardware.watchdog.standby = false;
  // The CPU would take seconds over one result of 1024 long frames.
  averaged_frames = on_gpu() ? 1024 : 64;
}

const BenchSignal& BenchSetup::signal(const BenchJob& job) const {
  return signals_.try_emplace({job.format, job.channels}, job.format, job.channels).first->second;
}

bool BenchSetup::wants_row(const std::string& name) const {
  std::istringstream texts(flags.path("rows").value_or(""));
  for (std::string text; std::getline(texts, text, '|');) {
    if (name.find(text) != std::string::npos) return true;
  }
  return texts.view().empty();
}

Config BenchSetup::configure(const BenchJob& job) const {
  Flags all = flags;
  all.set("format", job.format);
  all.set("channels", std::to_string(job.channels));
  if (job.feed == Feed::packets) all.set("sample_rate", "1e9");
  // A producer writes the ring only once, so the tone has to join up with itself at the ring's end.
  const Count step = std::lcm(ring_step, signal(job).layout.bytes_of(BenchSignal::period));
  all.set("buffer", std::to_string(round_up(job.ring_bytes, step)));
  all.set("frame", std::to_string(job.frame));
  all.set("overlap", fmt::format("{{samples: {}}}", job.overlap));
  const std::string beams = temporary_path("npy");
  const std::shared_ptr<void> remove(nullptr,
                                     [&beams](void* /*none*/) { ::unlink(beams.c_str()); });
  if (job.ending == BenchEnding::beams) write_beams(beams, job.channels, job.beams);
  all.set("stages", fmt::format("[{}, {}: {}]", stages_for_each_frame(job, beams), job.reduction,
                                job.averaged_frames.value_or(averaged_frames)));
  if (job.answer) all.set("stages", job.answer->stages);
  const Setting any_port = text_setting("bench", "listen", "0");
  Config config =
      read_config(all.configuration("bench", source_for(job), "psd",
                                    {any_port, text_setting("bench", "when_slow", "wait")}),
                  {}, all_kinds());
  StreamConfig& stream = config.streams.front();
  if (job.has_more_products) add_products(stream, job.averaged_frames.value_or(averaged_frames));
  if (!hardware.devices.empty()) fit_tasks(stream.plan, hardware);
  return config;
}

Command BenchSetup::python(const char* script, std::vector<std::string> arguments,
                           bool has_client) const {
  arguments.insert(arguments.begin(), {flags.path("python").value_or("python3"),
                                       has_client ? "-B" : "-I", "-c", script});
  const char* path = std::getenv("PATH");
  return {std::move(arguments),
          {{"CUDA_VISIBLE_DEVICES", hardware.devices.front().uuid},
           {"PATH", fmt::format("{}:{}", program_beside_this_one("spectrad").parent_path().native(),
                                path != nullptr ? path : "")}}};
}

Health start_all_devices(Service& service) {
  service.start();
  Health health = service.health();
  while (std::ranges::count(health.devices, DeviceState::running, &DeviceStatus::state) <
         std::ssize(health.devices)) {
    service.engine().throw_if_failed();
    // The devices' problems are listed first. A stream's do not count: one whose ring is full from
    // the start is "behind" for as long as the workers take.
    const bool has_failed = std::ranges::any_of(health.devices, [](const DeviceStatus& device) {
      return device.state != DeviceState::starting && device.state != DeviceState::running;
    });
    if (has_failed && !health.problems.empty()) throw std::runtime_error(health.problems.front());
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
    : job_(job),
      is_on_gpu_(setup.on_gpu()),
      signal_(setup.signal(job)),
      service_(setup.configure(job), setup.hardware) {
  const Health health = start_all_devices(service_);
  const StreamHealth& stream = health.streams.front();
  reader_.emplace(address_in(stream.outputs.front().location));
  if (job.feed == Feed::shared_memory) senders_.push_back(produce(signal_, stream.input_location));
  for (Count socket = 0;
       (job.feed == Feed::tcp || job.feed == Feed::striped) && socket < job.sockets; ++socket) {
    senders_.push_back(flood(signal_, address_in(stream.input_location), job.uses_sendfile,
                             job.feed == Feed::striped ? &pieces_ : nullptr));
  }
  if (job.feed != Feed::packets) return;
  std::vector<Address> addresses;
  std::istringstream list(stream.input_location);
  for (std::string one; std::getline(list >> std::ws, one, ',');)
    addresses.push_back(address_in(one));
  packets_.emplace(signal_, addresses, job.packet_bytes, [this, start = Clock::now()] {
    if (job_.pace) return static_cast<Count>(*job_.pace * Seconds(Clock::now() - start).count());
    const std::optional<EngineStatus> status = service_.engine().status();
    return status ? signal_.layout.bytes_of(status->streams.front().ring.next_sample) : 0;
  });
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
  for (Count result = 0; result < latest_count_; ++result) {
    const std::vector<double> values = reader_->values(result, job_.is_for_array() ? 1 : 0);
    if (!job_.answer) verify_tone(job_, signal_, values);
    if (job_.answer && !job_.answer->is_right(values))
      throw std::runtime_error(job_.name() + ": a result is wrong");
  }
}

void verify_tone(const BenchJob& job, const BenchSignal& signal, std::span<const double> spectrum) {
  const double level = BenchSignal::amplitude * BenchSignal::amplitude /
                       (signal.layout.format.complex ? 1 : 2) * gain_of(job);
  const auto peak = std::ranges::max_element(spectrum);
  const auto frame = static_cast<double>(job.frame);
  const double off = static_cast<double>(peak - spectrum.begin()) -
                     (job.decimate > 0 ? 0 : BenchSignal::frequency) * frame;
  // A Hann window shows a tone between two bins by so much lower.
  const double angle = std::numbers::pi * off;
  const double shown = off == 0 ? 1 : std::pow(std::sin(angle) / angle / (1 - off * off), 2);
  // The noise moves one frame's level, and so a maximum, further than it does an average.
  const double tolerance = job.averaged_frames == 1 ? 0.05 : 0.01;
  const double for_maximum = job.reduction == "max" ? 3 / std::sqrt(frame) : 0;
  if (std::abs(off) > 0.5 || !(std::abs(*peak / level / shown - 1) < tolerance + for_maximum)) {
    throw std::runtime_error(fmt::format("{}: a result is wrong: its peak is {} at bin {}",
                                         job.name(), *peak, peak - spectrum.begin()));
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
  // A producer writes the ring on its first lap, which is far slower than all that follows.
  const Count lap = job_.feed == Feed::shared_memory && is_on_gpu_
                        ? signal_.layout.samples_in(job_.ring_bytes)
                        : 0;
  while (read() <= lap) {
  }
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
