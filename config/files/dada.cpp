// PSRDADA: a header of keys and values in text, and then voltages.
#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <sstream>

#include "config/files/kinds.hpp"
#include "pipeline/plan/limits.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr Count usual_header = 4096;
constexpr Count longest_header = MiB;

class Header {
 public:
  Header(const StoredFile& file, Count bytes) {
    std::istringstream lines(file.text({0, std::min(bytes, file.size())}).c_str());
    for (std::string line, key, value; std::getline(lines, line);) {
      if (std::istringstream(line.substr(0, line.find('#'))) >> key >> value)
        values_.try_emplace(key, value);
    }
  }

  std::string text(const std::string& key) const {
    return values_.contains(key) && values_.at(key) != "unset" ? values_.at(key) : "";
  }

  std::optional<double> number(const std::string& key) const {
    const std::string value = text(key);
    if (value.empty()) return std::nullopt;
    double result = 0;
    const char* end = value.data() + value.size();
    const auto [rest, error] =
        std::from_chars(value.data() + (value.front() == '+' ? 1 : 0), end, result);
    if (error != std::errc() || rest != end || !std::isfinite(result))
      throw Refusal(fmt::format("its {} is {}, which is no number", key, in_quotes(value)));
    return result;
  }

  Count whole(const std::string& key, std::optional<Count> by_default, Count least,
              Count most) const {
    const std::optional<double> value = number(key);
    if (!value && by_default) return *by_default;
    if (!value) throw Refusal("its header has no " + key);
    if (*value != std::floor(*value) || *value < static_cast<double>(least) ||
        *value > static_cast<double>(most)) {
      throw Refusal(fmt::format("its {} is {}, and must be a whole number from {} to {}", key,
                                *value, least, most));
    }
    return static_cast<Count>(*value);
  }

 private:
  std::map<std::string, std::string> values_;
};

SampleLayout layout_of(const Header& header, Count header_bytes) {
  const std::map<Count, Scalar> scalars{
      {8, Scalar::i8}, {16, Scalar::i16}, {32, Scalar::f32}, {-32, Scalar::f32}};
  const Count bits = header.whole("NBIT", {}, -64, 64);
  if (!scalars.contains(bits))
    throw Refusal(
        fmt::format("its samples have {} bits, and those of 8, 16 and 32 can be read", bits));
  const std::string order = header.text("ORDER");
  const std::string instrument = header.text("INSTRUMENT");
  if ((!order.empty() && !order.starts_with('T')) || instrument == "MKBF" ||
      instrument == "CASPSR") {
    throw Refusal(
        fmt::format("its samples lie in an order of their own ({}); skip {} bytes, and give "
                    "format, channels and planar",
                    in_quotes(order.empty() ? instrument : order), header_bytes));
  }
  return {{scalars.at(bits), header.whole("NDIM", 1, 1, 2) == 2},
          header.whole("NCHAN", 1, 1, limits::channels) * header.whole("NPOL", 1, 1, 4)};
}

// 2013-07-02-01:37:40, and then so many bytes.
std::optional<Timestamp> time_of(const Header& header, const SampleLayout& layout,
                                 std::optional<double> rate, SampleFile& file) {
  std::string start = header.text("UTC_START");
  if (start.empty()) return std::nullopt;
  const std::optional<Timestamp> time =
      Timestamp::parse(start.size() > 10 ? start.replace(10, 1, "T") + "Z" : "");
  const Count samples = header.whole("OBS_OFFSET", 0, 0, Count{1} << 53) / layout.sample_bytes();
  if (!time || (!rate && samples > 0)) {
    file.warnings.push_back(
        time ? "it has no TSAMP, so its time is not known"
             : "its UTC_START is no time such as 2026-12-25-11:00:00, and is not used");
    return std::nullopt;
  }
  const std::optional<Timestamp> exact =
      time->after(header.whole("PICOSECONDS", 0, 0, 1'000'000'000'000), 1e12);
  return exact ? exact->after(samples, rate.value_or(1)) : std::nullopt;
}

}  // namespace

SampleFile open_dada(const std::filesystem::path& path, const FileOptions& /*options*/) {
  const StoredFile stored(path);
  const Count header_bytes = Header(stored, usual_header).whole("HDR_SIZE", {}, 1, longest_header);
  if (header_bytes > stored.size()) throw Refusal("it is cut short");
  const Header header(stored, header_bytes);
  const SampleLayout layout = layout_of(header, header_bytes);
  SampleFile file{{{"counts", "true"}}};
  file.describe(layout);

  std::optional<double> rate;
  if (const double microseconds = header.number("TSAMP").value_or(0); microseconds > 0)
    file.describe("sample_rate", *(rate = 1e6 / microseconds));
  const double width = header.number("BW").value_or(0);
  if (width < 0) file.keys["sideband"] = "lower";
  if (header.whole("NCHAN", 1, 1, limits::channels) > 1) {
    file.warnings.emplace_back(
        "each of its channels has a frequency of its own, so frequencies count from each one's "
        "centre");
  } else if (const std::optional<double> centre = header.number("FREQ")) {
    // FREQ is the middle of the band, and real samples have their bin 0 at its edge.
    file.describe("center_frequency",
                  1e6 * *centre - (layout.format.complex ? 0 : 1e6 * width / 2));
  }
  file.segments = {stored.recording({{header_bytes, stored.size() - header_bytes}},
                                    time_of(header, layout, rate, file))};
  return file;
}

}  // namespace spectrad
