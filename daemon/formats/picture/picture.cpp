// A PNG with a spectrum over a waterfall, for each channel.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "daemon/formats/file_format.hpp"
#include "daemon/formats/picture/canvas.hpp"
#include "daemon/formats/picture/overview.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr int picture_width = 1240;
constexpr int channel_height = 850;
constexpr double plot_left = 90;
constexpr double most_drawn_decibels = 140;
constexpr Canvas::Colour gap_colour = 0xc8c8c8;
constexpr Canvas::Colour mean_colour = 0x1f5fa8;
constexpr Canvas::Colour peak_colour = 0xe08a1e;

// From 0 to 1, ever brighter.
Canvas::Colour shade(double share) {
  constexpr std::array<Canvas::Colour, 6> stops{0x060818, 0x2a2478, 0x1f78a0,
                                                0x38b878, 0xe0d838, 0xfffff0};
  const double place = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
  Canvas::Colour mixed = 0;
  for (const int shift : {0, 8, 16}) {
    const double part = std::lerp(stops[below] >> shift & 255, stops[below + 1] >> shift & 255,
                                  place - static_cast<double>(below));
    mixed |= static_cast<Canvas::Colour>(part) << shift;
  }
  return mixed;
}

Canvas::Scale frequency_scale(const Axis& axis) {
  const double low = axis.start - axis.step / 2;
  const double high = low + static_cast<double>(axis.size) * axis.step;
  if (axis.unit != "Hz") return {low, high, fmt::format("frequency ({})", axis.unit)};
  const double largest = std::max(std::abs(low), std::abs(high));
  if (largest >= 1e6) return {low / 1e6, high / 1e6, "frequency (MHz)"};
  if (largest >= 1e3) return {low / 1e3, high / 1e3, "frequency (kHz)"};
  return {low, high, "frequency (Hz)"};
}

Canvas::Scale time_scale(const Overview& overview) {
  const SampleRate rate = overview.description().sample_rate;
  const double length = static_cast<double>(overview.lines() * overview.samples_a_line()) / rate;
  if (!rate.is_known()) return {0, length, "samples"};
  if (length >= 7200) return {0, length / 3600, "time (h)"};
  if (length >= 1) return {0, length, "time (s)"};
  return length >= 1e-3 ? Canvas::Scale{0, length * 1e3, "time (ms)"}
                        : Canvas::Scale{0, length * 1e6, "time (µs)"};
}

std::string title_of(const Overview& overview, Count channel) {
  const Description& description = overview.description();
  std::string title = plural(overview.axis().size, "bin");
  if (description.sample_rate.is_known()) {
    title += " of " + format_si(overview.axis().step, overview.axis().unit);
    if (const auto start = overview.start()) title += ", from " + start->iso().substr(0, 23) + "Z";
  }
  if (description.channels == 1) return title;
  return fmt::format("channel {}: {}",
                     description.channel_names.empty()
                         ? std::to_string(channel)
                         : printable(description.channel_names[channel]),
                     title);
}

void draw_spectrum(Canvas& canvas, const Canvas::Box& box, const Overview& overview,
                   Count channel) {
  const std::vector<double> mean = overview.mean(channel);
  const std::vector<double> peak = overview.peak(channel);
  const double top = std::ranges::max(peak) + 4;
  const Canvas::Scale levels{top, std::max(std::ranges::min(mean) - 4, top - most_drawn_decibels),
                             printable(overview.description().unit)};
  canvas.curve(box, peak, levels, peak_colour);
  canvas.curve(box, mean, levels, mean_colour);
  canvas.axis(box, Canvas::Side::left, levels);
  Canvas::Scale frequencies = frequency_scale(overview.axis());
  frequencies.label.clear();
  canvas.axis(box, Canvas::Side::bottom, frequencies);
  canvas.text(title_of(overview, channel), box.left, box.top - 16, 0);
  canvas.text("highest", box.right() + 14, box.top + 10, 0, peak_colour);
  canvas.text("mean", box.right() + 14, box.top + 30, 0, mean_colour);
}

// The lowest tenth is all dark, so that a notch or a silence does not use up the colours.
Canvas::Scale colour_scale(const std::vector<std::vector<double>>& lines, std::string label) {
  std::vector<double> all;
  for (const auto& line : lines) all.insert(all.end(), line.begin(), line.end());
  const double top = std::ranges::max(all);
  const auto tenth = all.begin() + std::ssize(all) / 10;
  std::ranges::nth_element(all, tenth);
  return {top, std::clamp(*tenth, top - most_drawn_decibels, top - 10), std::move(label)};
}

void draw_waterfall(Canvas& canvas, const Canvas::Box& box, const Overview& overview,
                    Count channel) {
  std::vector<std::vector<double>> lines(overview.lines());
  for (Count at = 0; at < overview.lines(); ++at) lines[at] = overview.line(channel, at);
  const Canvas::Scale colours = colour_scale(lines, printable(overview.description().unit));
  std::vector<Canvas::Colour> pixels;
  for (const auto& line : lines) {
    if (line.empty()) pixels.insert(pixels.end(), overview.columns(), gap_colour);
    for (const double level : line) pixels.push_back(shade(1 - colours.share(level)));
  }
  canvas.image(box, pixels, static_cast<int>(overview.columns()));
  canvas.axis(box, Canvas::Side::left, time_scale(overview));
  canvas.axis(box, Canvas::Side::bottom, frequency_scale(overview.axis()));

  std::array<Canvas::Colour, 256> ramp{};
  for (std::size_t at = 0; at < ramp.size(); ++at)
    ramp[at] = shade(1 - static_cast<double>(at) / 255);
  const Canvas::Box bar{box.right() + 16, box.top, 16, box.height};
  canvas.image(bar, ramp, 1);
  canvas.axis(bar, Canvas::Side::right, colours);
}

class PictureEncoding final : public Encoding {
 public:
  explicit PictureEncoding(const Description& description) : overview_(description) {}

  std::string head(Count rows) const override {
    const Count channels = rows == 0 ? 0 : overview_.description().channels;
    Canvas canvas(picture_width, std::max(40, static_cast<int>(channels) * channel_height));
    if (rows == 0) canvas.text("no result yet", plot_left, 20, 0);
    for (Count channel = 0; channel < channels; ++channel) {
      const auto top = static_cast<double>(channel * channel_height);
      draw_spectrum(canvas, {plot_left, top + 36, Overview::most_columns, 210}, overview_, channel);
      draw_waterfall(canvas, {plot_left, top + 282, Overview::most_columns, Overview::most_lines},
                     overview_, channel);
    }
    return canvas.png();
  }

  void encode(const Rows& results, Count /*first_row*/, const Write& /*write*/) override {
    overview_.add(results);
  }

  Count most_row_bytes() const override { return 1; }

 private:
  Overview overview_;
};

std::optional<std::string> picture_lacks(const Description& description) {
  constexpr Count most_drawn_channels = 8;
  if (auto lacked = lacks_real_spectra(description)) return lacked;
  if (auto lacked = lacks_decibels(description)) return lacked;
  if (description.channels <= most_drawn_channels) return std::nullopt;
  return fmt::format("a stream of at most {} channels", most_drawn_channels);
}

// Twice as many results as the waterfall has lines are enough, however long the input is.
std::string stages_for_a_picture(Count frames) {
  return fmt::format("average: {}, db", std::max<Count>(1, frames / (2 * Overview::most_lines)));
}

}  // namespace

// A picture is replaced in one step, so a killed daemon leaves nothing to repair.
FileFormat picture_format() {
  return {.outputs = {{.extension = ".png",
                       .make_encoding = new_encoding<PictureEncoding>,
                       .lacks = picture_lacks,
                       .usual_stages = stages_for_a_picture,
                       .is_redrawn = true}}};
}

}  // namespace spectrad
