#include "pipeline/base/timestamp.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <chrono>
#include <cmath>
#include <ctime>

namespace spectrad {
namespace {

constexpr std::int64_t billion = 1'000'000'000;
constexpr std::int64_t year_10000 = 253'402'300'800;

std::string calendar(std::int64_t seconds, const char* pattern) {
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace

Timestamp Timestamp::now() {
  const std::chrono::nanoseconds since = std::chrono::system_clock::now().time_since_epoch();
  return {since.count() / billion, since.count() % billion};
}

std::optional<Timestamp> Timestamp::parse(const std::string& text) {
  std::string upper = text;
  for (char& letter : upper)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (upper.size() > 10 && upper[10] == ' ') upper[10] = 'T';
  constexpr const char* pattern = "%Y-%m-%dT%H:%M:%S";
  std::tm parts{};
  const char* rest = ::strptime(upper.c_str(), pattern, &parts);
  if (rest == nullptr) return std::nullopt;
  Timestamp time{::timegm(&parts)};
  // timegm would turn the 31st of April into the 1st of May.
  if (!upper.starts_with(calendar(time.seconds, pattern))) return std::nullopt;

  if (*rest == '.') {
    std::int64_t weight = billion;
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest) {
      weight /= 10;
      time.nanoseconds += (*rest - '0') * weight;
    }
  }
  std::tm zone{};
  rest = ::strptime(rest, " %z", &zone);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  time.seconds -= zone.tm_gmtoff;
  return time;
}

std::optional<Timestamp> Timestamp::after(Count samples, double sample_rate) const {
  const auto count = static_cast<long double>(samples);
  const long double remainder = std::fmod(count, static_cast<long double>(sample_rate));
  const long double whole = std::round((count - remainder) / sample_rate);
  if (whole + 2 >= year_10000 - seconds) return std::nullopt;
  const std::int64_t fraction = nanoseconds + std::llround(remainder / sample_rate * billion);
  const std::int64_t carried = fraction < 0 ? -1 : fraction / billion;
  return Timestamp{seconds + static_cast<std::int64_t>(whole) + carried,
                   fraction - carried * billion};
}

std::string Timestamp::iso() const {
  return fmt::format("{}.{:09}Z", calendar(seconds, "%Y-%m-%dT%H:%M:%S"), nanoseconds);
}

std::string Timestamp::compact() const {
  return calendar(seconds, "%Y%m%dT%H%M%SZ");
}

}  // namespace spectrad
