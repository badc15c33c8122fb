#include "daemon/io/radio_reader.hpp"

#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

class RadioStreamer final : public RadioReader {
 public:
  RadioStreamer(const InputSignal& signal, Intake& intake)
      : layout_(signal.layout), continuity_(signal), intake_(intake) {}

  bool step(Radio& radio, const std::stop_token& stop) override {
    const Radio::Block block = radio.read();
    if (block.bytes.empty()) return false;
    if (const std::optional<Count> missing = continuity_.missing_before(block)) {
      intake_.skip(*missing);
    } else {
      intake_.end_segment();
      intake_.ring().report_loss();
      losses_("{}: the radio has lost samples before sample {}, and does not say how many",
              intake_.stream(), intake_.ring().next_sample());
    }
    if (!intake_.has_begun()) intake_.date(utc_of(block));
    intake_.store(block.bytes, stop);
    return true;
  }

  void note_change(Count stale_samples) override {
    continuity_.pass_over(stale_samples);
    intake_.discard_next(stale_samples,
                         "discarding samples that may be of the radio's old settings");
    intake_.filled(layout_.bytes_of(stale_samples));
    intake_.end_segment();
  }

  void break_off() override { intake_.end(); }

 private:
  // Most radios count from when they were switched on. One that is past the year 2000 has been set.
  static std::optional<Timestamp> utc_of(const Radio::Block& block) {
    constexpr std::int64_t second = 1'000'000'000;
    const std::int64_t time = block.nanoseconds.value_or(0);
    return time / second > 946'684'800 ? std::optional(Timestamp{time / second, time % second})
                                       : std::nullopt;
  }

  const SampleLayout layout_;
  Continuity continuity_;
  Intake& intake_;
  log::Throttle losses_{log::Level::warning};
};

}  // namespace

void RadioSettings::read(const Setting& setting) {
  if (setting.key == "center_frequency") {
    frequency = as_frequency(setting);
    return;
  }
  has_automatic_gain = lower_case(setting.text) == "auto";
  gain = has_automatic_gain ? std::nullopt : std::optional(as_decibels(setting));
  if (std::abs(gain.value_or(0)) > 200) setting.expected("auto, or up to 200 dB");
}

// Some drivers' times merely count the samples that they pass on, and so hide an overflow.
std::optional<Count> Continuity::missing_before(const Radio::Block& block) {
  constexpr double longest_gap_seconds = 86400;
  double late = 0;
  if (block.nanoseconds && nanoseconds_) {
    const double seconds =
        1e-9 * static_cast<double>(static_cast<long double>(*block.nanoseconds) - *nanoseconds_);
    late = seconds * rate_ - static_cast<double>(since_);
  }
  nanoseconds_ = block.nanoseconds;
  since_ = layout_.samples_in(std::ssize(block.bytes));
  if (std::abs(late) < 0.5 + 2e-9 * rate_)
    return block.follows_overflow ? std::nullopt : std::optional<Count>(0);
  return late > 0 && late < longest_gap_seconds * rate_ ? std::optional(std::llround(late))
                                                        : std::nullopt;
}

std::unique_ptr<RadioReader> stream_radio(const InputSignal& signal, Intake& intake) {
  return std::make_unique<RadioStreamer>(signal, intake);
}

}  // namespace spectrad
