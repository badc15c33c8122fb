#include "pipeline/base/text.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cmath>

namespace spectrad {

std::string format_bytes(Count bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, units.at(unit));
}

std::string format_si(double value, std::string_view unit, int digits) {
  constexpr std::array prefixes{"n", "u", "m", "", "k", "M", "G", "T"};
  std::size_t prefix = 3;
  for (; std::abs(value) >= 1000 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
  for (; value != 0 && std::abs(value) < 1 && prefix > 0; --prefix) value *= 1000;
  return fmt::format("{:.{}g} {}{}", value, digits, prefixes.at(prefix), unit);
}

std::string format_duration(std::chrono::duration<double> duration) {
  const double seconds = duration.count();
  if (seconds >= 7200) return fmt::format("{:.4g} h", seconds / 3600);
  if (seconds >= 120) return fmt::format("{:.4g} min", seconds / 60);
  return format_si(seconds, "s");
}

std::string format_shape(std::span<const Count> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string plural(Count count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join_words(std::span<const std::string_view> words, std::string_view conjunction) {
  if (words.size() < 2) return words.empty() ? "" : std::string(words.front());
  return fmt::format("{} {} {}", fmt::join(words.first(words.size() - 1), ", "), conjunction,
                     words.back());
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (std::iscntrl(code) != 0) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += character;
    }
  }
  return result;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 200;
  return fmt::format("\"{}{}\"", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

std::string digest_of(std::string_view text) {
  std::uint32_t digest = 2166136261U;
  for (const unsigned char letter : text) digest = (digest ^ letter) * 16777619U;
  return fmt::format("{:08x}", digest);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& character : result) {
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  }
  return result;
}

}  // namespace spectrad
