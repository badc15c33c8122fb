#include "daemon/io/rtl_tcp/protocol.hpp"

#include <cmath>

namespace spectrad {
namespace {

enum class RtlCommand : char { frequency = 1, sample_rate, manual_gain, gain_in_tenths, ppm };

}  // namespace

std::string why_no_greeting(const RtlGreeting* greeting) {
  if (greeting == nullptr)
    return "it sends no greeting; it is not rtl_tcp, or is serving another client";
  if (std::string_view(greeting->data(), 4) == "RTL0") return {};
  return "its greeting is not rtl_tcp's; bare samples take connect";
}

std::string commands_for(const RtlTcpSource& source) {
  std::string commands;
  const auto add = [&commands](RtlCommand command, std::optional<double> value) {
    if (!value) return;
    commands += static_cast<char>(command);
    const auto word = static_cast<std::uint32_t>(std::llround(*value));
    for (const unsigned shift : {24U, 16U, 8U, 0U}) commands += static_cast<char>(word >> shift);
  };
  add(RtlCommand::ppm, source.ppm);
  add(RtlCommand::sample_rate, source.sample_rate);
  add(RtlCommand::frequency, source.frequency);
  if (source.automatic_gain || source.gain) add(RtlCommand::manual_gain, source.gain ? 1 : 0);
  if (source.gain) add(RtlCommand::gain_in_tenths, 10 * *source.gain);
  return commands;
}

double rate_of(const RtlTcpSource& source) {
  constexpr double usual_rate = 2.048e6;  // The server's own default.
  return source.sample_rate.value_or(usual_rate);
}

// The server streams from the moment that it accepts, in buffers of 256 KiB. Each command takes it
// some tens of milliseconds, and the buffer that is being filled meanwhile is stale as a whole.
Count stale_samples(const RtlTcpSource& source) {
  constexpr Count buffer_samples = 131072;
  const double rate = rate_of(source);
  if (source.settle) return std::llround(source.settle->count() * rate);
  return commands_for(source).empty() ? 0 : std::llround(0.25 * rate) + buffer_samples;
}

}  // namespace spectrad
