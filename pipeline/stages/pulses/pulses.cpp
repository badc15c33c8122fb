// `pulses`: finds single pulses in dedispersed series. Each frame is a window of time, over which
// the noise is found and boxcars of many widths are tried.
#include <fmt/core.h>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/pulses/sifter.hpp"

namespace spectrad::stages {
namespace {

class Pulses final : public Stage {
 public:
  explicit Pulses(const StageOptions& options) : least_snr_(as_positive(options.value("snr"))) {
    const Setting* widest = options.find("widest");
    if (widest == nullptr) return;
    if (is_duration(*widest)) {
      widest_seconds_ = as_duration(*widest).count();
    } else if (widest->text.find('.') != std::string::npos) {
      widest->expected("a duration with its unit, such as 100ms, or a whole number of spectra");
    } else {
      widest_ = as_integer(*widest, 1, PulseSearch::most_widest);
    }
  }

  void lower(Lowering& chain) const override {
    if (!chain.next_stage().empty()) throw Refusal("has to come last");
    Signal& signal = chain.signal();
    const auto rule = std::make_shared<PulseRule>();
    std::vector<double> thinning = read_trials(chain, *rule);
    const auto most_thinning = static_cast<Count>(std::ranges::max(thinning));
    PulseSearch& search = rule->search;
    search = {std::ssize(thinning), 0, widest_in(signal.timing), signal.timing.hop};
    // The noise needs many values, and many more than a pulse covers.
    search.window =
        round_up(std::max({Count{1024}, 8 * search.widest,
                           std::min(512 * most_thinning, 8 * PulseSearch::most_widest)}),
                 PulseSearch::slots * most_thinning);
    rule->precision = chain.precision();
    rule->least_snr = least_snr_;
    rule->sample_rate = signal.timing.sample_rate;

    chain.begin_series();
    chain.reach(search.window + round_up(search.widest, most_thinning), search.window);
    chain.multiply_work(search.window);
    const double slot_seconds =
        static_cast<double>(signal.timing.hop) / rule->sample_rate / PulseSearch::slots;
    signal.axes = {
        {{.name = "measure", .size = PulseSearch::planes, .labels = {"snr", "start", "width"}}},
        {Axis::uneven("dm", "pc/cm^3", rule->dms)},
        {{"time", "s", PulseSearch::slots, 0, slot_seconds}}};
    chain.add(Routine{.name = "pulses",
                      .shape = signal.shape(),
                      .channels = {search.trials, 1},
                      .arguments = pack(search),
                      .tables = {{share(std::move(thinning)), DeviceTable::Storage::uint32}},
                      .reads_any_source = true,  // It is given a filter's run, which is not dense.
                      .normalises = true});
    signal.quantity = Quantity::magnitude;
    signal.may_be_negative = true;
    signal.unit = "S/N";
    signal.band_sums.reset();
    chain.remarks().how_to_read_less = fmt::format(
        "a longer recording, a lower DM or a smaller widest; pulses searches only whole windows of "
        "{} spectra, and reads on beyond each by the sweep and the widest pulse",
        search.window);
    chain.find_events({}, 0, rule);
    chain.remarks().facts.emplace_back(
        "search",
        fmt::format("widths of 1 to {} spectra, in windows of {}", search.widest, search.window));
  }

  bool reads_series(const Signal& input) const override { return input.band_sums.has_value(); }

 private:
  // Returns each trial's thinning.
  static std::vector<double> read_trials(const Lowering& chain, PulseRule& rule) {
    const Signal& signal = chain.signal();
    const char* needed = "the sums that dedisperse makes of spectra, with no other axis than dm";
    if (!signal.band_sums || signal.axes.size() > 1) chain.refuse(needed);
    const BandSums& sums = *signal.band_sums;
    rule.low_frequency = sums.low_frequency;
    rule.high_frequency = sums.high_frequency;
    if (signal.axes.empty() && sums.thinning.size() > 1) chain.refuse(needed);
    rule.dms = signal.axes.empty() ? std::vector{sums.thinning.begin()->first}
                                   : signal.axes.front().axis.values;
    std::vector<double> thinning;
    for (const double dm : rule.dms) {
      if (!sums.thinning.contains(dm)) chain.refuse(needed);
      thinning.push_back(static_cast<double>(sums.thinning.at(dm)));
    }
    if (thinning.empty()) chain.refuse(needed);
    if (std::ranges::max(thinning) > 1 && chain.earlier_stages().back() != "dedisperse")
      chain.refuse("dedisperse right before it, where trials are thinned in time");
    return thinning;
  }

  Count widest_in(const Timing& timing) const {
    if (widest_) return *widest_;
    const double spectra = std::ceil(widest_seconds_.value_or(0.1) * timing.sample_rate /
                                     static_cast<double>(timing.hop));
    if (widest_seconds_ && spectra > PulseSearch::most_widest) {
      throw Refusal(fmt::format(
          "would have boxcars of {:.0f} spectra, and the limit is {}; average the spectra more",
          spectra, PulseSearch::most_widest));
    }
    return static_cast<Count>(std::min<double>(spectra, PulseSearch::most_widest));
  }

  double least_snr_;
  std::optional<Count> widest_;
  std::optional<double> widest_seconds_;
};

}  // namespace

void add_pulses(StageKinds& kinds) {
  kinds.push_back(
      {"pulses",
       "Tells of each single pulse as an event, with its DM, width and S/N. It follows dedisperse.",
       {{.name = "snr",
         .type = value_type::number(),
         .default_value = "7",
         .help = "The standard deviations that a pulse has to pass.",
         .is_live = true},
        {"widest",
         {"a duration, or a number of spectra", value_type::number().schema},
         "",
         "The widest pulse to look for; by default 100ms, or 1024 spectra if that is less."}},
       maker_of<Pulses>()});
}

}  // namespace spectrad::stages
