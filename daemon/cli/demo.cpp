// `spectrad demo`: the daemon on a test signal, with `tail` watching it.
#include <unistd.h>

#include <atomic>

#include "config/yaml.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/service/service.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// Carriers from strong to barely there, two wide channels (chirps far shorter than a frame fill
// their band), and slow sweeps that cross them.
constexpr const char* test_signal = R"(
tones:
  - {frequency: 144.39MHz, amplitude: 0.02}
  - {frequency: 144.8MHz, amplitude: 0.0006}
  - {frequency: 145.49MHz, amplitude: 0.01}
  - {frequency: 145.5MHz, amplitude: 0.3}
  - {frequency: 145.51MHz, amplitude: 0.01}
  - {frequency: 145.825MHz, amplitude: 0.002}
chirps:
  - {from: 144.05MHz, to: 144.25MHz, period: 1.3ms, amplitude: 0.05}
  - {from: 145.93MHz, to: 146.01MHz, period: 1.7ms, amplitude: 0.012}
  - {from: 143.9MHz, to: 146.1MHz, period: 9s, amplitude: 0.005}
  - {from: 145.3MHz, to: 144.9MHz, period: 2.5s, amplitude: 0.015}
  - {from: 144.55MHz, to: 144.6MHz, period: 0.7s, amplitude: 0.01}
noise: 0.01
)";

Config demo_config(Flags flags) {
  flags.set("format", "ci16_le");
  flags.set("sample_rate", "2.4e6");
  flags.set("center_frequency", "145e6");
  flags.set("frame", "4096");
  flags.set("overlap", "50%");
  flags.set("stages", "[window: hann, fft, power: density, average: 64, shift, db]");
  // Any free ports, so that the demo runs beside a real daemon.
  flags.set_default("http", "0");
  flags.set_default("listen", "0");
  Config config = read_config(
      flags.configuration("demo", {read_yaml_text(test_signal, "the demo", "generator")}, "psd",
                          {flags.get("listen")}),
      {}, all_kinds());
  config.drills = true;
  config.control =
      std::filesystem::temp_directory_path() / fmt::format("spectrad-demo-{}.sock", ::getpid());
  return config;
}

}  // namespace

void demo(const Flags& flags) {
  const Count results = flags.has("count") ? as_integer(flags.get("count"), 1, Count{1} << 60) : 0;
  std::atomic<bool> done = false;
  std::exception_ptr failure;
  std::jthread viewer;
  const auto watch = [&](const Service& service) {
    const std::string output = service.health().streams.at(0).outputs.front().location;
    const std::shared_ptr<const Deployment> running = service.deployment();
    const std::vector footer{
        fmt::format("Live page: http://{}/   Ctrl-C ends it. To watch a recovery there:",
                    running->http->address().text()),
        fmt::format("spectrad drill hang --device {} --socket {}",
                    running->hardware.devices.front().name,
                    running->config.control.value_or("").native())};
    for (const std::string& line : footer) log::routine(line);
    viewer = std::jthread([&, output, footer] {
      try {
        tail(WireReader(as_address(text_setting("", "", output))), {0, results, footer});
      } catch (const std::exception&) {
        if (!done) failure = std::current_exception();
      }
      done = true;
    });
  };
  serve(demo_config(flags), {watch, [&] { return done.load(); }});
  const bool viewer_ended_first = done.exchange(true);
  viewer = {};
  if (viewer_ended_first && failure) std::rethrow_exception(failure);
}

}  // namespace spectrad
