// `delay`: delays each channel as a cable before the mixer would. Every frame reaches `limit`
// samples further at both ends, so that a channel can be read from anywhere within that.
#include <fmt/core.h>

#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/delay/stretches.hpp"

namespace spectrad::stages {
namespace {

class DelayStage final : public Stage {
 public:
  explicit DelayStage(const StageOptions& options)
      : model_(read_delay_stretches(options)), has_file_(options.find("file") != nullptr) {
    // A later model has to keep to the limit that the first has given.
    const auto* written = static_cast<const DelayStage*>(options.written);
    first_largest_ = written != nullptr ? written->first_largest_ : model_.largest;
    if (const Setting* limit = options.find("limit")) {
      limit_ = as_seconds(*limit);
      if (*limit_ <= 0) limit->expected("a time above 0");
    }
  }

  void lower(Lowering& chain) const override {
    if (!chain.earlier_stages().empty() || !chain.reads_samples())
      throw Refusal("has to come first");
    Signal& signal = chain.signal();
    if (signal.axes.size() != 1) chain.refuse("a frame of one axis");
    const Count frame = signal.axes.front().axis.size;
    const Delay delay = arguments_for(signal, frame);
    const DeviceTable table{table_.get(delay.channels, [&] { return numbers_for(delay.channels); }),
                            DeviceTable::Storage::host};
    const Routine shift{
        .name = "shift_channels",
        .shape = {frame},
        .complex = signal.complex,
        .arguments = pack(delay),
        .tables = {table},
        .reads_any_source = true,
        .filter = {1, 2 * delay.limit + 1},
        .scratch_bytes = delay.channels * (1 + Delay::most_terms) * Count{sizeof(double)}};
    chain.reach(shift.filter.inputs_for(frame));
    chain.add(shift);
    signal.axes.front().axis.start = static_cast<double>(delay.limit) / delay.sample_rate;
    chain.remarks().facts.emplace_back(
        "delay limit",
        fmt::format("{}, which is {}",
                    format_duration(std::chrono::duration<double>(signal.axes.front().axis.start)),
                    plural(delay.limit, "sample")));
    if (model_.origin.is_utc != 0) chain.remarks().needs_utc = true;
    chain.remarks().how_to_read_less = "a smaller limit for delay, which counts seconds";
    if (signal.complex && signal.timing.sample_rate.is_known() &&
        chain.stream().center_frequency == 0)
      chain.remarks().warnings.emplace_back(
          "with a center_frequency of 0, delay turns no fringes; give it if the samples were mixed "
          "down");
    std::vector<double> mixers = signal.channel_frequencies();
    mixers.resize(delay.channels, chain.stream().center_frequency);
    chain.after_transform([shift, mixers, fastest = model_.fastest](
                              Lowering& later) { turn_bins(later, shift, mixers, fastest); },
                          "needs fft between delay and any reduction, since fractions of a sample "
                          "and fringes are turned there");
  }

  bool keeps_plain_noise(const Signal& /*input*/) const override { return true; }

 private:
  Delay arguments_for(const Signal& signal, Count frame) const {
    const double rate = signal.timing.sample_rate;
    if (model_.channels != signal.channels() && (has_file_ || model_.channels > 1)) {
      throw Refusal(fmt::format("has delays for {}, and the stream has {}",
                                plural(model_.channels, "channel"), signal.channels()));
    }
    const double limit = std::ceil(
        limit_ ? *limit_ * rate : std::max(2 * first_largest_ * rate, static_cast<double>(frame)));
    if (limit > static_cast<double>(limits::whole_frame_samples) / 4)
      throw Refusal(fmt::format("would reach {:.0f} samples either way, and the limit is {}", limit,
                                limits::whole_frame_samples / 4));
    if (std::rint(model_.largest * rate) > limit) {
      throw Refusal(fmt::format(
          "has a delay of {:.6g} s, which is past its limit of {:.6g} s; give a larger limit",
          model_.largest, limit / rate));
    }
    constexpr double drift_samples = 0.1;  // In a cell.
    return {model_.origin,
            rate,
            static_cast<Count>(limit),
            signal.channels(),
            model_.terms,
            static_cast<Count>(std::clamp(drift_samples / model_.fastest, 1.0, 0x1p40))};
  }

  Values numbers_for(Count channels) const {
    std::vector<double> numbers = model_.numbers;
    for (Count channel = model_.channels; channel < channels; ++channel)
      numbers.insert(numbers.end(), model_.numbers.begin() + Delay::polynomials,
                     model_.numbers.end());
    return share(std::move(numbers));
  }

  static void turn_bins(Lowering& chain, Routine routine, const std::vector<double>& mixers,
                        double fastest) {
    const Signal& signal = chain.signal();
    const Words keep_channels{"delay",  "zoom",    "dedisperse", "polyphase",
                              "window", "detrend", "multiply"};
    for (const std::string_view stage : chain.earlier_stages()) {
      if (std::ranges::count(keep_channels, stage) == 0)
        throw Refusal(fmt::format("has to come before {}, since it completes the delay", stage));
    }
    const AxisState& state = signal.axes.front();
    if (!state.spectrum) throw Refusal("cannot complete the delay, which needs a forward fft");
    if (state.full && !chain.stream().layout.format.complex && !signal.flat_share)
      throw Refusal("has to keep half the spectrum of real samples, since it completes the delay");
    auto delay = unpack<Delay>(routine.arguments);
    delay.span = signal.timing.span;
    delay.fan_out = signal.channels() / delay.channels;
    delay.direction = chain.stream().lower_sideband ? -1 : 1;
    std::vector<double> bins(state.axis.size);
    for (Count bin = 0; bin < state.axis.size; ++bin) bins[bin] = state.axis.value(bin);
    std::vector<double> offsets = signal.channel_frequencies();
    offsets.resize(signal.channels());
    std::vector<double> bands;
    for (Count channel = 0; channel < signal.channels(); ++channel)
      bands.insert(bands.end(), {offsets[channel], mixers[channel / delay.fan_out]});

    const double fringe = fastest * std::abs(std::ranges::max(offsets) + std::ranges::max(bins));
    if (fringe > 0.05 * std::abs(state.axis.step)) {
      chain.remarks().warnings.push_back(
          fmt::format("fringes of up to {} are turned once for each frame, which loses coherence "
                      "in bins of {}; give a smaller frame",
                      format_si(fringe, "Hz"), format_si(std::abs(state.axis.step), "Hz")));
    }
    chain.add(Routine{.name = "turn_bins",
                      .shape = signal.shape(),
                      .complex = true,
                      .arguments = pack(delay),
                      .tables = {routine.tables.front(),
                                 {share(std::move(bins)), DeviceTable::Storage::dual},
                                 {share(std::move(bands)), DeviceTable::Storage::dual}},
                      .scratch_bytes = routine.scratch_bytes});
  }

  DelayStretches model_;
  bool has_file_;
  double first_largest_;
  std::optional<double> limit_;
  Memo<Count, Values> table_;  // By the number of channels.
};

}  // namespace

void add_delay(StageKinds& kinds) {
  using namespace value_type;
  const ValueType numbers = list_of(number(), "a number, or one for each channel");
  kinds.push_back(
      {"delay",
       "Delays each channel as a cable before the mixer would. It comes first, and fft completes "
       "it.",
       {{.name = "seconds",
         .type = numbers,
         .default_value = "0",
         .help = "The delay at the epoch, of either sign.",
         .is_live = true},
        {.name = "rate",
         .type = numbers,
         .default_value = "0",
         .help = "How much the delay grows in a second.",
         .is_live = true},
        {.name = "epoch",
         .type = moment_type(),
         .default_value = "0",
         .help = "When the delay is as seconds says.",
         .is_live = true},
        {.name = "file",
         .type = text_file(),
         .help = "In place of those, a polynomial for each channel and each stretch of time.",
         .is_live = true},
        {"limit", number(), "",
         "The largest delay there can be; by default twice the largest at the start, and at least "
         "a frame."}},
       maker_of<DelayStage>()});
}

}  // namespace spectrad::stages
