#include "daemon/io/capture/capture_file.hpp"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "daemon/io/capture/conversion.hpp"

namespace spectrad {
namespace {

constexpr Count converted_at_once = 64 * KiB;  // Values.

// `fill` writes a new file, which then takes the place of any at `path`.
template <class Fill>
void replace_file(const std::filesystem::path& path, Fill fill) {
  const std::filesystem::path draft = path.native() + ".new";
  std::error_code ignored;
  std::filesystem::remove(draft, ignored);
  try {
    GrowingFile file(draft);
    fill(file);
    std::filesystem::rename(draft, path);
  } catch (const std::system_error&) {
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

}  // namespace

std::filesystem::path data_beside(std::filesystem::path meta) {
  return meta.replace_extension(".sigmf-data");
}

std::string recorder_of(const Description& description) {
  return "spectrad " + description.name();
}

CaptureFile::CaptureFile(const std::filesystem::path& path, const InputSignal& signal,
                         const Description& description, Start start, bool only_band)
    : path_(path),
      signal_(signal),
      recorder_(recorder_of(description)),
      start_(start),
      only_band_(only_band),
      frequency_(description.center_frequency) {
  for (Count number = 1; !data_; ++number) {
    try {
      if (!std::filesystem::exists(path_)) data_.emplace(data_beside(path_));
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::file_exists) throw;
    }
    if (!data_)
      path_.replace_filename(fmt::format("{}-{}.sigmf-meta", path.stem().native(), number));
  }
}

SampleFormat CaptureFile::stored_format() const {
  const SampleFormat& own = signal_.layout.format;
  return fits_sigmf(signal_) && !only_band_ ? own
                                            : SampleFormat{Scalar::f32, own.complex || decimation_};
}

Count CaptureFile::sample_bytes() const {
  return stored_format().bytes_of(signal_.layout.channels);
}

void CaptureFile::append(const Ring::Hold::Stretch& stretch, SampleIndex end) {
  const bool is_verbatim = fits_sigmf(signal_) && !only_band_;
  end = std::min(end, stretch.samples.end());
  while (samples().end() < end) {
    const Count most =
        is_verbatim ? far_away : divide_up(converted_at_once, signal_.layout.channels);
    const Range some{samples().end() - stretch.samples.first,
                     std::min(most, end - samples().end())};
    if (is_verbatim) {
      data_->append(
          stretch.bytes.subspan(some.first * sample_bytes(), some.count * sample_bytes()));
    } else {
      const std::vector<float> values = as_floats(signal_, stretch.bytes, some);
      data_->append(std::as_bytes(std::span(values)));
    }
    samples_ += some.count;
  }
}

void CaptureFile::write_description() const {
  using Json = nlohmann::ordered_json;
  const Count step = decimation_.value_or(1);
  Json global{{"core:datatype", stored_format().name()},
              {"core:version", "1.2.0"},
              {"core:num_channels", signal_.layout.channels},
              {"core:recorder", recorder_}};
  if (signal_.sample_rate.is_known())
    global["core:sample_rate"] = signal_.sample_rate / static_cast<double>(step);
  // SigMF has no keys for these. Floats that were converted have their scale in them already.
  global["core:extensions"] =
      Json::array({{{"name", "spectrad"}, {"version", "1.0.0"}, {"optional", true}}});
  const bool is_verbatim = fits_sigmf(signal_) && !only_band_;
  if (!is_verbatim || signal_.scale.size() == 1) global["spectrad:unit"] = signal_.unit;
  if (is_verbatim && signal_.scale.size() == 1)
    global.update({{"spectrad:scale", signal_.scale.front()}, {"spectrad:counts", signal_.counts}});
  if (signal_.lower_sideband && !decimation_) {
    global["spectrad:sideband"] = "lower";
    global["core:description"] =
        "The samples are of a lower sideband, so their spectrum is mirrored.";
  }
  Json capture{{"core:sample_start", 0},
               {"core:global_index", start_.first_sample / step},
               {"core:frequency", frequency_}};
  if (start_.time && signal_.sample_rate.is_known()) capture["core:datetime"] = start_.time->iso();

  std::multimap<Count, Json> sorted;
  for (const auto& [id, event] : events) {
    const Count first = std::max<Count>(0, event.first_sample - start_.first_sample);
    const Count end = event.first_sample + event.samples - start_.first_sample;
    const bool is_cut = event.cut_short || !event.has_ended || end > samples_;
    if (event.joined || first >= samples_) continue;
    sorted.emplace(
        first, Json{{"core:sample_start", first / step},
                    {"core:sample_count", divide_up(std::min(end, samples_), step) - first / step},
                    {"core:freq_lower_edge", event.low_frequency},
                    {"core:freq_upper_edge", event.high_frequency},
                    {"core:label", event.band.empty() ? fmt::format("event {}", id) : event.band},
                    {"core:comment",
                     fmt::format("Event {} in the product's channel {}, at a level of {:.1f} dB.{}",
                                 id, event.channel, event.level,
                                 is_cut ? " It may go on beyond this recording." : "")}});
  }
  Json annotations = Json::array();
  for (auto& [first, annotation] : sorted) annotations.push_back(std::move(annotation));
  const Json meta{
      {"global", global}, {"captures", Json::array({capture})}, {"annotations", annotations}};
  const std::string text = meta.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  replace_file(path_, [&text](GrowingFile& file) { file.append(std::as_bytes(std::span(text))); });
}

void CaptureFile::finish() {
  if (only_band_) keep_only_band();
  write_description();
}

// The band is that of all its events together.
void CaptureFile::keep_only_band() {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const auto& [id, event] : events) {
    low = std::min(low, event.low_frequency);
    high = std::max(high, event.high_frequency);
  }
  const double rate = signal_.sample_rate;
  const double centre = (low + high) / 2;
  BandExtractor extractor(signal_, (centre - frequency_) / rate, (high - low) / rate);
  std::ifstream whole(data_beside(path_), std::ios::binary);
  replace_file(data_beside(path_), [&](GrowingFile& file) {
    std::vector<float> values(round_up(converted_at_once, sample_bytes()));
    for (Count count = 1; count > 0;) {
      count =
          whole.read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 4).gcount() / 4;
      if (whole.bad() || !whole.is_open()) throw std::system_error(EIO, std::generic_category());
      const std::vector<std::complex<float>> band = extractor.take(std::span(values).first(count));
      file.append(std::as_bytes(std::span(band)));
    }
  });
  frequency_ = centre;
  decimation_ = extractor.decimation();
}

void CaptureFile::remove() const noexcept {
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
  std::filesystem::remove(data_beside(path_), ignored);
}

}  // namespace spectrad
