#include "daemon/service/rate_log.hpp"

#include <fmt/format.h>

#include <utility>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/number_range.hpp"

namespace spectrad {
namespace {

// More streams than this share a line.
constexpr std::size_t most_lines = 8;

struct Activity {
  Count samples = 0;
  Count dropped = 0;
  Count results = 0;
  Count readers = 0;
  double fill = 0;

  void add(const StreamHealth& now, const StreamHealth& before) {
    samples += now.engine.ring.samples_received - before.engine.ring.samples_received;
    dropped += now.engine.ring.samples_dropped - before.engine.ring.samples_dropped;
    results += now.engine.tally.results - before.engine.tally.results;
    for (const OutputHealth& output : now.outputs) readers += output.status.readers;
    fill = std::max(fill, now.engine.ring.fill);
  }
};

// A reload may have added, removed or moved streams since.
void line_up(Health& earlier, const Health& now) {
  if (std::ranges::equal(earlier.streams, now.streams, {}, &StreamHealth::name,
                         &StreamHealth::name))
    return;
  const std::vector<StreamHealth> streams = std::exchange(earlier.streams, {});
  for (const StreamHealth& stream : now.streams) {
    const auto same = std::ranges::find(streams, stream.name, &StreamHealth::name);
    earlier.streams.push_back(same != streams.end() ? *same : StreamHealth{stream.name});
  }
}

}  // namespace

Precision precision_of(const Config& config, const std::string& stream,
                       const std::string& product) {
  for (const StreamConfig& each : config.streams) {
    if (each.plan.name != stream) continue;
    const std::optional<ProductPlace> place = each.plan.find(product);
    return place ? each.plan.product(*place).precision : lowest_precision(each.plan.input());
  }
  return Precision::single;
}

void RateLog::update(const Health& health, const Config& config, Seconds interval) {
  line_up(previous_, health);
  line_up(at_last_line_, health);
  for (std::size_t index = 0; index < health.streams.size(); ++index) {
    const StreamHealth& stream = health.streams[index];
    const Count fresh = stream.engine.tally.non_finite_samples -
                        previous_.streams[index].engine.tally.non_finite_samples;
    if (fresh > 0)
      non_finite_("{}: read {} as 0, for being NaN or infinite; is the format right?", stream.name,
                  plural(fresh, "sample"));
    for (const auto& [product, faults] : stream.engine.tally.range_faults) {
      for (const std::string& warning :
           range_warnings(faults, previous_.streams[index].engine.tally.range_faults[product],
                          precision_of(config, stream.name, product)))
        out_of_range_("{}/{}: {}", stream.name, product, warning);
    }
  }
  if (health.status != previous_.status && !health.problems.empty()) {
    changes_("health is {}: {}", health.status, fmt::join(health.problems, "; "));
  } else if (health.status == "ok" && !previous_.problems.empty()) {
    log::info("health is ok again");
  }
  previous_ = health;
  if (health.uptime - at_last_line_.uptime >= interval) {
    log_rates(health);
    at_last_line_ = health;
  }
}

void RateLog::log_rates(const Health& health) {
  const double seconds = Seconds(health.uptime - at_last_line_.uptime).count();
  std::vector<std::pair<std::string, Activity>> lines;
  Activity total;
  for (std::size_t index = 0; index < health.streams.size(); ++index) {
    const StreamHealth& stream = health.streams[index];
    Activity activity;
    activity.add(stream, at_last_line_.streams[index]);
    total.add(stream, at_last_line_.streams[index]);
    if (activity.samples + activity.dropped + activity.results > 0 ||
        stream.state.starts_with("waiting")) {
      lines.emplace_back(stream.name + ": " + stream.state, activity);
    }
  }
  if (lines.size() > most_lines) lines = {{fmt::format("{} streams: active", lines.size()), total}};
  for (const auto& [label, activity] : lines) {
    log::routine(fmt::format("{}, {} in, {:.4g} results/s out, ring {:.0f}% full, {} dropped, {}",
                             label,
                             format_si(static_cast<double>(activity.samples) / seconds, "S/s"),
                             static_cast<double>(activity.results) / seconds, 100 * activity.fill,
                             activity.dropped, plural(activity.readers, "reader")));
  }
  if (!std::exchange(was_idle_, lines.empty()) && lines.empty()) log::info("all streams are idle");
}

}  // namespace spectrad
