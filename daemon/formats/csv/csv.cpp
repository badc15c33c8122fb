// CSV. Spectra are written as rtl_power writes them. Other results, such as bands and peaks, are a
// table with a header, and a column for each value.
#include <fmt/core.h>

#include "daemon/formats/csv/rtl_power.hpp"
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/result_values.hpp"

namespace spectrad {
namespace {

constexpr Count most_columns = 16000;  // A spreadsheet has 16384.

// A spreadsheet would run a field that begins as a formula does, unless an apostrophe comes first.
std::string text_field(const std::string& text) {
  std::string field = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter == '\n' ? ' ' : letter);
  return field + '"';
}

class TableEncoding final : public Encoding {
 public:
  explicit TableEncoding(const Description& description) : description_(description) {
    for (Count index = 0; index < reals_in(description); ++index)
      header_.append(",").append(text_field(heading(index)));
    header_ += '\n';
  }

  std::string head(Count /*rows*/) const override { return header_; }

  void encode(const Rows& results, Count /*first_row*/, const Write& write) override {
    const Count reals = reals_in(description_);
    std::string lines;
    for (Count index = 0; index < results.count; ++index) {
      const bool is_dated = description_.sample_rate.is_known();
      lines +=
          fmt::format("{},{}", is_dated ? start_of_row(description_, results, index).iso() : "",
                      results.first_sample + index * results.samples);
      for (Count real = 0; real < reals; ++real)
        lines.append(",").append(real_as_text(description_, results.bytes, index * reals + real));
      lines += '\n';
    }
    write(std::as_bytes(std::span(lines)));
  }

  Count most_row_bytes() const override { return 64 + 26 * reals_in(description_); }

 private:
  // "left 1 kHz (dB(Pa^2))" or "peak 0 frequency (Hz)"
  std::string heading(Count index) const {
    std::string text;
    std::string unit = description_.unit;
    const ValuePlace places = place_of_real(description_, index);
    for (std::size_t level = description_.channels > 1 ? 0 : 1; level < places.size(); ++level) {
      const auto& [axis, place] = places[level];
      const bool is_named = level == 0 ? !description_.channel_names.empty()
                                       : level > description_.axes.size() ||
                                             !description_.axes[level - 1].labels.empty();
      text += is_named ? place + " " : fmt::format("{} {} ", axis, place);
      if (axis == "measure" && place == "frequency") unit = "Hz";
    }
    return fmt::format("{}({})", text.empty() ? "value " : text, unit);
  }

  const Description description_;
  std::string header_ = "time,first_sample";
};

// rtl_power's lines are of levels, which a share or a coherence is not.
bool is_for_rtl_power(const Description& description) {
  return has_frequency_axis(description) && description.unit != "share" &&
         description.unit != "coherence";
}

std::unique_ptr<Encoding> csv_encoding(const Description& description) {
  return is_for_rtl_power(description) ? rtl_power_encoding(description)
                                       : new_encoding<TableEncoding>(description);
}

std::optional<std::string> csv_lacks(const Description& description) {
  return is_for_rtl_power(description) ? rtl_power_lacks(description)
                                       : lacks_few_values(description, most_columns);
}

}  // namespace

FileFormat csv_format() {
  return {
      .outputs = {{.extension = ".csv",
                   .make_encoding = csv_encoding,
                   .lacks = csv_lacks,
                   .whole_length = whole_lines,
                   .usual_stages = [](Count /*frames*/) { return std::string("average: 1s, db"); },
                   .states_times = true}}};
}

}  // namespace spectrad
