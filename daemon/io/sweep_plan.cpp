#include "daemon/io/sweep_plan.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "config/stage_settings.hpp"
#include "config/yaml.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr Count most_hops = 65536;
constexpr Count most_sweep_samples = Count{1} << 29;

const OptionTable& sweep_options() {
  using namespace value_type;
  static const OptionTable table{
      {"from", frequency(), "", "The lowest frequency.", true},
      {"to", frequency(), "", "The highest.", true},
      {"dwell", duration(), "10ms", "How long each hop listens. It is rounded to whole frames."},
      {"crop", number(), "25%",
       "The share of each hop's band that is left out, half at either edge."},
      {"every", duration(), "", "The time from the start of a sweep to that of the next."}};
  return table;
}

double as_crop(Setting setting) {
  const bool is_percent = setting.text.ends_with('%');
  if (is_percent) setting.text.pop_back();
  const double share = as_number(setting) / (is_percent ? 100 : 1);
  if (share < 0 || share > 0.9) setting.expected("from 0 to 90%");
  return share;
}

// Only what works on one frame can stand before the hops are joined. Returns the place behind it.
std::size_t end_of_squaring(const Chain& chain) {
  const Words allowed{"detrend", "window", "multiply", "subtract", "kernel", "fft"};
  bool has_transform = false;
  for (std::size_t index = 0; index < chain.stages.size(); ++index) {
    const std::string_view name = chain.stages[index].kind->name;
    if (has_transform && (name == "power" || name == "magnitude")) return index + 1;
    if (std::ranges::count(allowed, name) == 0) break;
    has_transform |= name == "fft";
  }
  throw Refusal(chain.place +
                ": in a sweep, a chain has to begin as [window: hann, fft, power] does; the hops "
                "are joined behind that");
}

// A reduction of `all` right behind the powers is taken to mean all of a hop's dwell.
void join_hops(Chain& chain, const SweepPlan& plan, Count kept, Count bins) {
  const auto at = chain.stages.begin() + static_cast<Count>(end_of_squaring(chain));
  const auto is_of_all = [](const StageUse& use) {
    return std::ranges::count(Words{"average", "max", "min"}, use.kind->name) > 0 &&
           lower_case(Options(use.options, use.kind->options).value("frames").text) == "all";
  };
  const bool replaces = at != chain.stages.end() && is_of_all(*at);
  const Count frame = chain.frame.front();
  const Count first = frame / 2 - kept / 2;
  const std::string text = fmt::format("[{}: {}, shift, slice: [[{}, {}]], join, slice: [[0, {}]]]",
                                       replaces ? at->kind->name : "average",
                                       plan.dwell_samples / frame, first, first + kept, bins);
  const std::vector<StageUse> added = read_stages(read_yaml_text(text, chain.place, "stages"), {});
  const auto rest =
      chain.stages.insert(replaces ? chain.stages.erase(at) : at, added.begin(), added.end()) +
      std::ssize(added);
  // The spectrum is in the order of its frequencies already.
  chain.stages.erase(std::remove_if(rest, chain.stages.end(),
                                    [](const StageUse& use) { return use.kind->name == "shift"; }),
                     chain.stages.end());
}

// The frames of all chains have to fit both a hop's band and its dwell.
std::pair<Count, Count> common_frames(const std::vector<Chain>& chains) {
  Count divisor = 0;
  Count multiple = 1;
  for (const Chain& chain : chains) {
    if (chain.from) continue;
    if (chain.frame.size() != 1 || chain.overlap > 0)
      throw Refusal(chain.place + ": in a sweep, a frame has one axis and no overlap");
    divisor = std::gcd(divisor, chain.frame.front());
    multiple = std::min(std::lcm(multiple, chain.frame.front()), most_sweep_samples);
  }
  return {divisor, multiple};
}

SweepPlan plan_sweep(const Setting& setting, Seconds hop_overhead, StreamConfig& stream) {
  const Options keys(setting, sweep_options());
  const double from = as_frequency(keys.require("from"));
  const double span = as_frequency(keys.require("to")) - from;
  if (from < 0 || span <= 0) setting.refuse("a sweep goes from a lower frequency to a higher one");
  InputSignal& signal = stream.input.signal;
  const double rate = signal.sample_rate;
  const auto [divisor, multiple] = common_frames(stream.graph.chains);
  if (divisor < 4)
    setting.refuse(
        "a sweep needs products whose frames have a common factor of 4 or more, such as 1024 and "
        "4096");
  if (span < rate / static_cast<double>(multiple))
    setting.refuse(
        "this sweep is narrower than a bin; give its frequencies with their unit, as 88MHz");
  const Count kept =
      2 * std::max<Count>(
              1, std::llround(std::floor(
                     (1 - as_crop(keys.value("crop"))) * static_cast<double>(divisor) / 2 + 1e-9)));

  SweepPlan plan{.step = rate * static_cast<double>(kept) / static_cast<double>(divisor)};
  plan.first_frequency = from + plan.step / 2;
  const double hops = std::ceil((span + rate / static_cast<double>(divisor) / 2) / plan.step);
  const double rounds = std::max(1.0, std::round(as_duration(keys.value("dwell")).count() * rate /
                                                 static_cast<double>(multiple)));
  const double dwell = rounds * static_cast<double>(multiple);
  if (hops > most_hops || dwell > limits::planar_samples || hops * dwell > most_sweep_samples) {
    setting.refuse(
        fmt::format("this sweep has {:.0f} hops of {:.0f} samples, and the limits are {} hops and "
                    "{} samples in all; give a shorter dwell",
                    hops, dwell, most_hops, most_sweep_samples));
  }
  plan.hops = std::max<Count>(1, std::llround(hops));
  plan.dwell_samples = std::llround(dwell);
  plan.period =
      keys.read("every", as_duration).value_or(hops * (Seconds(dwell / rate) + hop_overhead));
  if (plan.period.count() < hops * dwell / rate)
    keys.require("every").expected("at least the dwell of all its hops, which is " +
                                   format_duration(Seconds(hops * dwell / rate)));

  for (Chain& chain : stream.graph.chains) {
    if (chain.from) continue;
    const Count own = kept * chain.frame.front() / divisor;
    const double bins = std::round(span / rate * static_cast<double>(chain.frame.front())) + 1;
    join_hops(chain, plan, own, std::min<Count>(own * plan.hops, std::llround(bins)));
  }
  signal.burst_rate = rate;
  signal.sample_rate = dwell / plan.period.count();
  signal.layout.channels = plan.hops;
  signal.layout.planar = plan.dwell_samples;
  signal.channel_axes = {{"subband", "", plan.hops}};
  signal.subband_width = plan.step;
  signal.center_frequency = (plan.frequency_of(0) + plan.frequency_of(plan.hops - 1)) / 2;
  return plan;
}

}  // namespace

std::string SweepPlan::summary() const {
  return fmt::format("a sweep of {} of {}, {} apart, every {}", plural(hops, "hop"),
                     plural(dwell_samples, "sample"), format_si(step, "Hz", 6),
                     format_duration(period));
}

Option sweep_option() {
  return {"sweep", value_type::map_of(sweep_options(), "a map with from and to"), "",
          "Hops through a range that is wider than the radio's band. Each result is one spectrum "
          "of it all."};
}

void read_sweep(InputReader& reader, Seconds hop_overhead,
                std::function<void(const SweepPlan& plan, InputConfig& input)> take) {
  const Options keys = reader.keys();
  const Setting* sweep = keys.find("sweep");
  if (sweep == nullptr) return;
  keys.require("sample_rate");
  for (const char* key : {"center_frequency", "channels", "channel_names", "sideband",
                          "when_missing", "start_time"}) {
    if (const Setting* given = keys.find(key))
      given->refuse(fmt::format("{} does not go with a sweep", key));
  }
  reader.fit_to_chains = [setting = *sweep, hop_overhead,
                          take = std::move(take)](StreamConfig& stream) {
    take(plan_sweep(setting, hop_overhead, stream), stream.input);
  };
}

}  // namespace spectrad
