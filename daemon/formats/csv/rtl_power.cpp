#include "daemon/formats/csv/rtl_power.hpp"

#include <fmt/format.h>

#include <cmath>

#include "daemon/formats/spectra.hpp"

namespace spectrad {
namespace {

class RtlPowerEncoding final : public Encoding {
 public:
  explicit RtlPowerEncoding(const Description& description)
      : spectra_(description, Spectra::Order::rising) {}

  std::string head(Count /*rows*/) const override { return {}; }

  // As there, the last level is given twice, so that there is one for the high end too.
  void encode(const Rows& results, Count /*first_row*/, const Write& write) override {
    const Axis& axis = spectra_.axis();
    const double high = axis.start + static_cast<double>(axis.size) * axis.step;
    std::string lines;
    for (Count index = 0; index < results.count; ++index) {
      const std::span<const float> levels = spectra_.read(results, index);
      const std::string time = start_of_row(spectra_.description(), results, index).iso();
      lines += fmt::format("{}, {}, {}, {}, {}, {}, {:.2f}, {:.2f}\n", time.substr(0, 10),
                           time.substr(11, 8), std::llround(axis.start), std::llround(high),
                           axis.step, results.frames, fmt::join(levels, ", "), levels.back());
      if (std::ssize(lines) < 256 * KiB && index + 1 < results.count) continue;
      write(std::as_bytes(std::span(lines)));
      lines.clear();
    }
  }

  Count most_row_bytes() const override {
    return 128 + (spectra_.axis().size + 1) * std::ssize(std::string_view("-300.00, "));
  }

 private:
  Spectra spectra_;
};

}  // namespace

std::unique_ptr<Encoding> rtl_power_encoding(const Description& description) {
  return std::make_unique<RtlPowerEncoding>(description);
}

std::optional<std::string> rtl_power_lacks(const Description& description) {
  if (auto lacked = lacks_real_spectra(description)) return lacked;
  if (!description.sample_rate.is_known()) return "a sample_rate";
  if (auto lacked = lacks_decibels(description)) return lacked;
  if (description.channels > 1) return "a stream of one channel";
  return std::nullopt;
}

}  // namespace spectrad
