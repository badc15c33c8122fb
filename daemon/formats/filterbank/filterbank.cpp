// SIGPROC's filterbank file. Its bins run from the highest frequency down, as pulsar searches
// expect.
#include <cstring>

#include "daemon/formats/file_format.hpp"
#include "daemon/formats/spectra.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {
namespace {

constexpr double mjd_of_1970 = 40587;
constexpr double seconds_a_day = 86400;
constexpr std::size_t longest_name = 79;  // SIGPROC reads into 80 bytes.

template <class Number>
std::string packed(Number number) {
  std::string bytes(sizeof(number), '\0');
  std::memcpy(bytes.data(), &number, sizeof(number));
  return bytes;
}

std::string counted(const std::string& text) {
  return packed(static_cast<std::int32_t>(text.size())) + text;
}

class FilterbankEncoding final : public Encoding {
 public:
  explicit FilterbankEncoding(const Description& description)
      : spectra_(description, Spectra::Order::falling) {}

  std::string head(Count /*rows*/) const override {
    const Description& description = spectra_.description();
    const Axis& axis = spectra_.axis();
    std::string header = counted("HEADER_START");
    header += counted("source_name") + counted(description.stream.substr(0, longest_name));
    for (const auto& [key, value] :
         std::initializer_list<std::pair<const char*, Count>>{{"telescope_id", 0},
                                                              {"machine_id", 0},
                                                              {"data_type", 1},
                                                              {"nbits", 32},
                                                              {"nifs", description.channels},
                                                              {"nchans", axis.size}}) {
      header += counted(key) + packed(static_cast<std::int32_t>(value));
    }
    const auto samples = static_cast<double>(description.samples_per_result.value_or(0));
    for (const auto& [key, value] : std::initializer_list<std::pair<const char*, double>>{
             {"src_raj", 0},
             {"src_dej", 0},
             {"fch1", axis.start / 1e6},
             {"foff", axis.step / 1e6},
             {"tstart", mjd_of_1970 + start_.seconds_since({}) / seconds_a_day},
             {"tsamp", samples / description.sample_rate}}) {
      header += counted(key) + packed(value);
    }
    return header + counted("HEADER_END");
  }

  void encode(const Rows& results, Count first_row, const Write& write) override {
    if (first_row == 0) start_ = spectra_.time_of(results, 0);
    std::vector<float> rows;
    for (Count index = 0; index < results.count; ++index) {
      const std::span<const float> row = spectra_.read(results, index);
      if (spectra_.left_range()) {
        out_of_range_(
            "{}: values overflow or underflow the 32-bit floats of a .fil file; change the scale, "
            "or write a .npy file",
            spectra_.description().name());
      }
      rows.insert(rows.end(), row.begin(), row.end());
      if (std::ssize(rows) < 64 * KiB && index + 1 < results.count) continue;
      write(std::as_bytes(std::span(rows)));
      rows.clear();
    }
  }

  Count most_row_bytes() const override {
    return spectra_.description().channels * spectra_.axis().size * Count{sizeof(float)};
  }

 private:
  Spectra spectra_;
  Timestamp start_;
  log::Throttle out_of_range_{log::Level::warning};
};

std::optional<std::string> filterbank_lacks(const Description& description) {
  if (auto lacked = lacks_real_spectra(description)) return lacked;
  if (!description.sample_rate.is_known()) return "a sample_rate";
  if (description.samples_per_result) return std::nullopt;
  if (description.aligned_seconds) return "results at even times, which align: utc does not give";
  return "results at even times: average a number of frames, not all";
}

// The product may have changed since, so the size of a row is read from the file's own header.
Count whole_filterbank_rows(const std::filesystem::path& path, Count size) {
  const std::string head = read_stretch(path, {0, std::min(size, KiB)});
  std::size_t at = 0;
  const auto go_past = [&](std::string_view key) {
    const std::string counted = std::string{static_cast<char>(key.size()), 0, 0, 0}.append(key);
    at = head.find(counted, at);
    if (at != std::string::npos) at += counted.size();
    return at != std::string::npos;
  };
  Count row_bytes = sizeof(float);
  for (const char* key : {"nbits", "nifs", "nchans"}) {
    std::int32_t value = 0;
    if (!go_past(key) || at + sizeof(value) > head.size()) return size;
    std::memcpy(&value, &head[at], sizeof(value));
    if (value <= 0) return size;
    row_bytes = key == std::string_view("nbits") ? value / 8 : row_bytes * value;
  }
  if (row_bytes <= 0 || !go_past("HEADER_END")) return size;
  return size - (size - static_cast<Count>(at)) % row_bytes;
}

}  // namespace

FileFormat filterbank_format() {
  return {.outputs = {{.extension = ".fil",
                       .make_encoding = new_encoding<FilterbankEncoding>,
                       .lacks = filterbank_lacks,
                       .whole_length = whole_filterbank_rows,
                       .holds_one_segment = true,
                       .states_times = true}}};
}

}  // namespace spectrad
