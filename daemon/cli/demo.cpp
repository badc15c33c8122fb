// `spectrad demo`: the daemon on a test signal, with `tail` watching it.
#include <unistd.h>

#include <atomic>

#include "config/values.hpp"
#include "config/yaml.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/service/service.hpp"

namespace spectrad {
namespace {

constexpr const char* test_signal = R"(
tones:
  - {frequency: 144.39MHz, amplitude: 0.02}
  - {frequency: 145.5MHz, amplitude: 0.3}
  - {frequency: 145.825MHz, amplitude: 0.002}
chirps: {from: 144MHz, to: 146MHz, period: 8s, amplitude: 0.1}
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
  return read_config(
      flags.configuration("demo", read_yaml_text(test_signal, "the demo", "generator"), "psd",
                          {flags.get("listen")}),
      {});
}

}  // namespace

void demo(const Flags& flags) {
  const Count results = flags.has("count") ? as_integer(flags.get("count"), 1, Count{1} << 60) : 0;
  std::atomic<bool> done = false;
  std::exception_ptr failure;
  std::jthread viewer;
  const auto watch = [&](const Service& service) {
    const std::string output = service.health().streams.at(0).outputs.front().location;
    const std::string footer =
        fmt::format("Ctrl-C ends it. Try: spectrad status {}, spectrad tail {}",
                    service.http_address().value_or(Address{}).text(), output);
    log::info("{}", footer);
    viewer = std::jthread([&, output, footer] {
      try {
        tail(as_address(text_setting("", "", output)), {0, results, footer});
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
