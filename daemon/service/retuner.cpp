#include "daemon/service/retuner.hpp"

#include "config/tuning.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

Retuner::Retuner(const Config& config) {
  if (!has_tuning_senders(config)) return;
  config_ = config;
  config_->warnings.clear();  // They are logged once.
}

Retuner Retuner::take_over(Config& config, const Handover& handover) {
  for (const auto& [name, stream] : handover.streams) {
    if (!stream.tuning) continue;
    try {
      config = retuned(config, {{name, *stream.tuning}});
    } catch (const Refusal& refusal) {
      log::warning("{}: its products do not fit the sender's last tuning: {}", name,
                   refusal.what());
    }
  }
  return Retuner(config);
}

std::optional<TuningRefusal> Retuner::follow(const StreamHealth& stream, const Deploy& deploy) {
  using namespace std::chrono_literals;
  if (!stream.input.tuning || !config_) return std::nullopt;
  const Tuning& tuning = *stream.input.tuning;
  const Instant began = Clock::now();
  if (began < next_tries_[stream.name]) return std::nullopt;
  // The input has stopped storing, so the ring empties by itself. A change that began before that
  // would give up on a late reader after the shutdown_timeout.
  if (stream.engine.ring.fill > 0 || stream.engine.output_delay > 0s) {
    if (!stream.state.starts_with("waiting")) return std::nullopt;
    return TuningRefusal{tuning, "the samples of the old tuning are still " + stream.state};
  }

  bool fits = false;
  const std::string refusal = deploy([&](Tunings tunings) {
    tunings[stream.name] = tuning;
    Config config = retuned(*config_, tunings);
    fits = true;
    log::info("{}: the sender has {}", stream.name, describe(tuning));
    return config;
  });
  if (refusal.empty()) return std::nullopt;
  if (!fits) return TuningRefusal{tuning, refusal, true};
  // A try may start workers, so most of the time is left to other things.
  const Instant now = Clock::now();
  next_tries_[stream.name] = now + std::max<Duration>(1s, 4 * (now - began));
  return TuningRefusal{tuning, refusal};
}

}  // namespace spectrad
