// SIGPROC's filterbank file. Its bins run from the highest frequency down, as pulsar searches
// expect.
#include "daemon/formats/filterbank/header.hpp"
#include "daemon/formats/filterbank/leveller.hpp"
#include "daemon/formats/filterbank/reading.hpp"
#include "daemon/formats/sky.hpp"
#include "daemon/formats/spectra.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {
namespace {

template <int bits>
class FilterbankEncoding final : public Encoding {
 public:
  explicit FilterbankEncoding(const Description& description)
      : spectra_(description, Spectra::Order::falling) {}

  std::string head(Count /*rows*/) const override {
    const Description& description = spectra_.description();
    const Axis& axis = spectra_.axis();
    SigprocHeader header = SigprocHeader::of(description.observation);
    if (header.source.empty()) header.source = description.stream;
    const auto samples = static_cast<double>(description.samples_per_result.value_or(0));
    header.numbers.insert({{"data_type", 1},
                           {"nbits", bits},
                           {"nifs", description.channels},
                           {"nchans", axis.size},
                           {"fch1", axis.start / 1e6},
                           {"foff", axis.step / 1e6},
                           {"tstart", mjd_of_1970 + start_.seconds_since({}) / seconds_a_day},
                           {"tsamp", samples / description.sample_rate}});
    return header.bytes();
  }

  void encode(const Rows& results, Count first_row, const Write& write) override {
    if (first_row == 0) start_ = start_of_row(spectra_.description(), results, 0);
    std::string rows;
    for (Count index = 0; index < results.count; ++index) {
      const std::span<const float> row = spectra_.read(results, index);
      if (spectra_.left_range()) {
        out_of_range_(
            "{}: values overflow or underflow the 32-bit floats of a .fil file; change the scale, "
            "or write a .npy file",
            spectra_.description().name());
      }
      bits == 8 ? leveller_.append(row, rows)
                : void(rows.append(reinterpret_cast<const char*>(row.data()), row.size_bytes()));
      if (std::ssize(rows) < 256 * KiB && index + 1 < results.count) continue;
      write(std::as_bytes(std::span(rows)));
      rows.clear();
    }
  }

  Count most_row_bytes() const override {
    return spectra_.description().channels * spectra_.axis().size * bits / 8;
  }

 private:
  Spectra spectra_;
  Leveller leveller_;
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
Count whole_filterbank_rows(const std::filesystem::path& path, Count size) try {
  SigprocHeader header = SigprocHeader::read(read_stretch(path, {0, std::min(size, KiB)}));
  const double row_bytes =
      header.numbers["nbits"] / 8 * header.numbers["nifs"] * header.numbers["nchans"];
  if (row_bytes < 1 || row_bytes > 0x1p50) return size;
  return size - (size - static_cast<Count>(header.size)) % static_cast<Count>(row_bytes);
} catch (const Refusal&) {
  return size;
}

template <int bits>
OutputFormat filterbank_output() {
  return {.extension = ".fil",
          .make_encoding = new_encoding<FilterbankEncoding<bits>>,
          .lacks = filterbank_lacks,
          .whole_length = whole_filterbank_rows,
          .holds_one_segment = true,
          .states_times = true,
          .variant = bits == 8 ? "bits: 8" : "bits: 32"};
}

}  // namespace

FileFormat filterbank_format() {
  return {{sigproc_kind()}, {filterbank_output<32>(), filterbank_output<8>()}};
}

}  // namespace spectrad
