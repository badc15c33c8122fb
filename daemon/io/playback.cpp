#include "daemon/io/playback.hpp"

#include <condition_variable>
#include <utility>

#include "daemon/io/intake.hpp"
#include "daemon/io/pacer.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

class Playback final : public RawInput {
 public:
  Playback(const std::string& stream, const InputConfig& config, Ring& ring, Playlist playlist)
      : RawInput(stream, config, ring),
        playlist_(std::move(playlist)),
        kind_(config.kind),
        layout_(config.signal.layout),
        rate_is_known_(config.signal.sample_rate.is_known()),
        location_(playlist_.recordings.front()->name()),
        pacer_(config.signal, config.realtime) {
    if (playlist_.repeat && playlist_.bytes().value_or(0) == 0) {
      throw Refusal(fmt::format("cannot repeat {}: it is empty, or not a file", location_));
    }
  }

  std::string kind() const override { return kind_; }
  std::string location() const override { return location_; }

  void start(Senders inherited) override {
    intake().begin(inherited.unwanted_bytes);
    if (auto* rest = std::any_cast<Playlist>(&inherited.own_state)) {
      playlist_ = std::move(*rest);
    } else {
      intake().end();
    }
    set_state(InputState::connected);
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void stop() override { thread_.request_stop(); }

  void interrupt() override {
    interrupted_ = true;
    stop();
  }

  Senders release_senders() override { return {{}, unwanted_bytes_, playlist_}; }

 private:
  void run(const std::stop_token& stop) try {
    Count samples = 0;
    for (Count before = -1; playlist_.next < playlist_.recordings.size();) {
      Recording& recording = *playlist_.recordings[playlist_.next];
      if (!std::exchange(playlist_.has_begun, true)) begin(recording);
      const bool was_stopped = !play_once(recording, stop);
      if (was_stopped && interrupted_) {
        unwanted_bytes_ = intake().interrupt();
        return set_state(InputState::ended);
      }
      // A file still has those bytes. What was read from a pipe is gone, and has to be counted.
      if (was_stopped && recording.size()) intake().forget_partial_sample();
      samples += intake().end();
      playlist_.has_begun = false;
      if (stop.stop_requested()) break;
      if (playlist_.repeat) recording.rewind();
      if (++playlist_.next == playlist_.recordings.size() && playlist_.repeat &&
          std::exchange(before, samples) < samples)
        playlist_.next = 0;
    }
    log::info("{}: {} ended after {}", intake().stream(), location(), plural(samples, "sample"));
    set_state(InputState::ended);
  } catch (const std::exception& error) {
    intake().end();
    log::error("{}: {}", intake().stream(), error.what());
    set_state(InputState::failed, error.what());
  }

  void begin(const Recording& recording) {
    missing_ = add_gap(missing_, recording);
    const Count gap = recording.samples_missing_before();
    intake().skip(gap);
    // After a gap, a segment without a time of its own counts on from the last that had one.
    if (playlist_.keeps_own_time && (recording.time() || gap == 0 || !rate_is_known_))
      intake().date(recording.time());
    playlist_.missing.clear();
    for (Missing stretch : recording.missing()) {
      stretch.samples.first += intake().ring().next_sample();
      playlist_.missing.push_back(stretch);
    }
  }

  // Those that begin within the bytes that are about to be stored.
  void flag_missing(Count bytes) {
    std::deque<Missing>& missing = playlist_.missing;
    const SampleIndex end =
        intake().ring().next_sample() + layout_.samples_in(bytes) + layout_.granule_samples();
    for (; !missing.empty() && missing.front().samples.first < end; missing.pop_front()) {
      const auto [samples, channels] = missing.front();
      losses_("{}: flagged {} from sample {} on as missing, in channels {} to {}",
              intake().stream(), plural(samples.count, "sample"), samples.first, channels.first,
              channels.end() - 1);
      intake().ring().flag_channels(missing.front());
    }
  }

  // False if it was stopped before the end.
  bool play_once(Recording& recording, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::span<std::byte> room = intake().wait_for_room(stop, pacer_.step_bytes());
      if (room.empty()) break;
      const std::optional<Count> bytes = pacer_.read(recording, room);
      if (!bytes) return true;
      if (!playlist_.missing.empty()) flag_missing(*bytes);
      intake().filled(*bytes);
      if (const Instant due = pacer_.due(*bytes); due != Instant{}) {
        activity().lag = pacer_.slipped();
        std::unique_lock lock(mutex_);
        changed_.wait_until(lock, stop, due, [] { return false; });
      }
    }
    return false;
  }

  Playlist playlist_;
  const std::string kind_;
  const SampleLayout layout_;
  const bool rate_is_known_;
  const std::string location_;
  std::atomic<bool> interrupted_ = false;
  Count unwanted_bytes_ = 0;
  Count missing_ = 0;
  Pacer pacer_;
  log::Throttle losses_{log::Level::warning};
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace

std::optional<Count> Playlist::bytes() const {
  Count total = 0;
  for (const auto& recording : recordings) {
    const std::optional<Count> size = recording->size();
    if (!size) return std::nullopt;
    total += *size;
  }
  return total;
}

Count add_gap(Count missing, const Recording& recording) {
  missing += recording.samples_missing_before();
  if (missing > Count{1} << 61) {
    throw Refusal(fmt::format("cannot repeat {}: its gaps add up past the limit of 2^61 samples",
                              recording.name()));
  }
  return missing;
}

std::unique_ptr<Input> play(const std::string& stream, const InputConfig& config, Ring& ring,
                            Playlist playlist) {
  return std::make_unique<Playback>(stream, config, ring, std::move(playlist));
}

}  // namespace spectrad
