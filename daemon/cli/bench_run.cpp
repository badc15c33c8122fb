#include "daemon/cli/bench_run.hpp"

#include <cmath>

#include "daemon/input/playback.hpp"

namespace spectrad {
namespace {

Address address_in(const std::string& text) {
  return as_address(text_setting("", "", text));
}

}  // namespace

BenchSetup::BenchSetup(Flags its_flags) : flags(std::move(its_flags)) {
  Config config = configure(1);
  hardware = fit_to_machine(config);
  hardware.watchdog.standby = false;
  // The CPU would take seconds over one result of 1024 long frames.
  averaged_frames = hardware.devices.front().kind == DeviceKind::cuda ? 1024 : 64;
}

Config BenchSetup::configure(Count frame) const {
  Flags all = flags;
  all.set("format", "ci8");
  all.set("buffer", std::to_string(ring_bytes));
  all.set("frame", std::to_string(frame));
  all.set("stages",
          fmt::format("[window: hann, fft, power: spectrum, average: {}]", averaged_frames));
  const Setting any_port = text_setting("bench", "listen", "0");
  Config config =
      read_config(all.configuration("bench", any_port, "psd",
                                    {any_port, text_setting("bench", "when_slow", "wait")}),
                  {});
  if (!hardware.devices.empty()) fit_tasks(config.streams.front().plan, hardware);
  return config;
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

BenchRun::BenchRun(const BenchSetup& setup, Feed feed, Count frame)
    : service_(
          setup.configure(frame), setup.hardware,
          [&](const std::string& name, const InputConfig& input, Ring& ring, IoThreads& threads) {
            if (feed == Feed::tcp) return make_input(name, input, ring, threads);
            return play(name, input, ring,
                        {{make_full_ring(setup.signal.repeated(), BenchSetup::ring_bytes)}});
          }) {
  const Health health = start_all_devices(service_);
  const StreamHealth& stream = health.streams.front();
  reader_.emplace(address_in(stream.outputs.front().location));
  if (feed == Feed::tcp) sender_ = flood(setup.signal, address_in(stream.input_location));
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
    const std::vector<double> spectrum = reader_->values(result, 0);
    const auto peak = std::ranges::max_element(spectrum);
    const double frequency =
        static_cast<double>(peak - spectrum.begin()) / static_cast<double>(spectrum.size());
    const double error = *peak / (BenchSignal::amplitude * BenchSignal::amplitude) - 1;
    if (frequency != BenchSignal::frequency || !(std::abs(error) < 0.01)) {
      throw std::runtime_error(
          fmt::format("a result is wrong: its peak is {} at {}", *peak, frequency));
    }
  }
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace spectrad
