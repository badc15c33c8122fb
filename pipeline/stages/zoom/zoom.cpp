// `zoom`: mixes one band of the stream, or several, down to 0 Hz, filters it, and keeps every so
// many samples.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/common/window_shapes.hpp"
#include "pipeline/stages/zoom/arguments.hpp"

namespace spectrad::stages {
namespace {

constexpr Count most_decimation = 65536;
constexpr std::size_t most_zoom_bands = 256;
constexpr double flat_share = 0.8;

// It falls from the edge of the flat share to 85 dB down at the edge of the band, so that nothing
// folds in anywhere. Its first weight is 0, which leaves an odd number and a whole delay.
std::vector<double> make_zoom_filter(Count decimate) {
  const Count length = Zoom::taps * decimate;
  std::vector<double> weights = make_window({WindowKind::kaiser, 8.6}, length - 2);
  weights.push_back(weights.front());
  weights.insert(weights.begin(), 0);
  const double width = (1 + flat_share) / 2 / static_cast<double>(decimate);
  for (Count index = 1; index < length; ++index) {
    const Count from_middle = index - length / 2;
    const double angle = std::numbers::pi * width * static_cast<double>(from_middle);
    if (angle != 0) weights[index] *= std::sin(angle) / angle;
  }
  const auto sum = static_cast<double>(std::accumulate(weights.begin(), weights.end(), 0.0L));
  for (double& weight : weights) weight /= sum;
  return weights;
}

class ZoomStage final : public Stage {
 public:
  explicit ZoomStage(const StageOptions& options) {
    const Setting& frequency = options.require("frequency");
    is_list_ = frequency.kind == Setting::Kind::list;
    if (frequency.items().empty() || frequency.items().size() > most_zoom_bands)
      frequency.expected(fmt::format("a frequency, or a list of 1 to {}", most_zoom_bands));
    for (const Setting& each : frequency.items()) frequencies_.push_back(as_frequency(each));
    zoom_ = {options.integer("decimate"), std::ssize(frequencies_)};
  }

  void lower(Lowering& chain) const override {
    if (!chain.has_only_filtered() || std::ranges::count(chain.earlier_stages(), "zoom") > 0)
      throw Refusal("has to come first; only delay and dedisperse can be before it");
    if (chain.stream().subband_width)
      throw Refusal("needs channels that all have the same frequency, and these are subbands");
    Signal& signal = chain.signal();
    const std::vector<Count> frame = signal.shape();
    const Values steps = mixer_steps(chain);
    chain.reach(zoom_.samples_for(Form{frame}.elements()), zoom_.decimate);
    chain.multiply_work(2 * zoom_.decimate);
    const Values& filter =
        filter_.get(0, [this] { return share(make_zoom_filter(zoom_.decimate)); });
    signal.is_one_sided = !signal.complex;
    chain.add(Routine{.name = "zoom",
                      .shape = frame,
                      .complex = true,
                      .channels = {1, zoom_.bands},
                      .arguments = pack(zoom_),
                      .tables = {{filter}, {steps, DeviceTable::Storage::uint32}},
                      .reads_any_source = true,
                      .filter = {zoom_.decimate, zoom_.samples_for(1)},
                      .downconverts = true,
                      .scratch_bytes = 2 * zoom_.samples_for(zoom_.values_at_once()) *
                                       real_bytes(chain.precision()),
                      .terms = 4});  // The sizes of the filter's weights add up to less than that.
    describe_bands(chain, frame);
    chain.remarks().how_to_read_less = "decimate less";
  }

  bool keeps_plain_noise(const Signal& /*input*/) const override { return true; }

 private:
  // For each band, the part of a turn by which its mixer moves on with each sample, times 2^64.
  Values mixer_steps(Lowering& chain) const {
    const InputSignal& stream = chain.stream();
    const double direction = stream.lower_sideband ? -1 : 1;
    const double half = direction * stream.sample_rate / 2;
    const auto [low, high] =
        std::minmax({stream.center_frequency - (stream.layout.format.complex ? half : 0),
                     stream.center_frequency + half});
    const double reach = flat_share / 2 * stream.sample_rate / static_cast<double>(zoom_.decimate);
    bool shows_images = false;
    std::vector<double> words;
    for (const double frequency : frequencies_) {
      if (frequency < low || frequency > high) {
        throw Refusal(fmt::format("needs a frequency within the stream's band, {} to {}{}",
                                  format_si(low, "Hz", 10), format_si(high, "Hz", 10),
                                  stream.sample_rate.is_known()
                                      ? ", and not an offset from its centre"
                                      : "; the stream has no sample_rate"));
      }
      shows_images |= frequency - reach < low || frequency + reach > high;
      const long double offset = static_cast<long double>(frequency) - stream.center_frequency;
      const long double turns = std::round(0x1p64L * direction * offset / stream.sample_rate);
      const auto step = static_cast<std::uint64_t>(static_cast<__int128_t>(turns));
      words.push_back(static_cast<std::uint32_t>(step));
      words.push_back(static_cast<std::uint32_t>(step >> 32U));
    }
    if (shows_images) {
      chain.remarks().warnings.emplace_back(
          "zoom reaches past the edge of the stream's band, and shows images there");
    }
    return share(std::move(words));
  }

  // With a list, the axis `band` has the frequencies, and the frame's count from those.
  void describe_bands(Lowering& chain, const std::vector<Count>& frame) const {
    Signal& signal = chain.signal();
    const InputSignal& stream = chain.stream();
    const InputSignal band{.sample_rate = stream.sample_rate / static_cast<double>(zoom_.decimate),
                           .center_frequency = is_list_ ? 0 : frequencies_.front(),
                           .lower_sideband = stream.lower_sideband};
    const double start = signal.axes.front().axis.start;
    signal.axes = frame_axes(band, frame);
    const Count delay = Zoom::taps / 2 * zoom_.decimate;
    signal.axes.front().axis.start = start + static_cast<double>(delay) / stream.sample_rate;
    signal.flat_share = flat_share;
    if (!is_list_) return;
    signal.channel_axes.push_back({Axis::uneven("band", "Hz", frequencies_)});
    if (zoom_.bands == 1) return;  // An axis of one place adds nothing to the channels' names.
    const std::vector<std::string> names = std::exchange(signal.channel_names, {});
    for (const std::string& name : names) {
      for (Count index = 0; index < zoom_.bands; ++index)
        signal.channel_names.push_back(fmt::format("{}.{}", name, index));
    }
  }

  std::vector<double> frequencies_;
  bool is_list_;
  Zoom zoom_;
  Memo<int, Values> filter_;
};

}  // namespace

void add_zoom(StageKinds& kinds) {
  kinds.push_back(
      {"zoom",
       "Takes a band of the stream at a lower rate. Only delay and dedisperse may come before it.",
       {{.name = "frequency",
         .type = value_type::list_of(value_type::frequency(), "a frequency, or a list of them"),
         .help = "The middle of the band; a list gives several, along a channel axis named band.",
         .is_required = true,
         .is_live = true},
        {.name = "decimate",
         .type = value_type::integer(1, most_decimation),
         .help = "One sample in so many is kept.",
         .is_required = true}},
       maker_of<ZoomStage>()});
}

}  // namespace spectrad::stages
