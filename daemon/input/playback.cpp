#include "daemon/input/playback.hpp"

#include <condition_variable>
#include <utility>

#include "daemon/input/intake.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

class Playback final : public RawInput {
 public:
  Playback(const std::string& stream, const InputConfig& config, Ring& ring, Playlist playlist)
      : RawInput(stream, config, ring),
        playlist_(std::move(playlist)),
        generated_(std::holds_alternative<TestSignal>(config.source)),
        pacer_(config.signal, config.realtime) {
    for (const auto& recording : playlist_.recordings) {
      if (playlist_.repeat && recording->size().value_or(0) == 0) {
        throw Refusal(
            fmt::format("cannot repeat {}: it is empty, or not a file", recording->name()));
      }
    }
  }

  std::string kind() const override { return generated_ ? "generator" : "file"; }
  std::string location() const override { return playlist_.recordings.front()->name(); }

  void start(Senders /*inherited*/) override {
    intake().begin();
    set_state(InputState::connected);
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void stop() override { thread_.request_stop(); }

 private:
  void run(const std::stop_token& stop) try {
    Count samples = 0;
    for (bool again = true; again;) {
      const Count before = samples;
      for (const auto& recording : playlist_.recordings) {
        play_once(*recording, stop);
        samples += intake().end();
        if (playlist_.repeat) recording->rewind();
      }
      again = playlist_.repeat && samples > before && !stop.stop_requested();
    }
    log::info("{}: {} ended after {}", intake().stream(), location(), plural(samples, "sample"));
    set_state(InputState::ended);
  } catch (const std::exception& error) {
    intake().end();
    log::error("{}: {}", intake().stream(), error.what());
    set_state(InputState::failed, error.what());
  }

  void play_once(Recording& recording, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::span<std::byte> room = intake().room();
      if (room.empty()) {
        wait_for_room(stop);
        continue;
      }
      const std::optional<Count> bytes = recording.read(pacer_.step(room));
      if (!bytes) return;
      intake().filled(*bytes);
      if (const Instant due = pacer_.due(*bytes); due != Instant{}) {
        std::unique_lock lock(mutex_);
        changed_.wait_until(lock, stop, due, [] { return false; });
      }
    }
  }

  void wait_for_room(const std::stop_token& stop) {
    intake().await_room([this] {
      const std::scoped_lock lock(mutex_);
      has_room_ = true;
      changed_.notify_one();
    });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [this] { return has_room_; });
    has_room_ = false;
    lock.unlock();
    intake().await_room(nullptr);
  }

  Playlist playlist_;
  bool generated_;
  Pacer pacer_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_room_ = false;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> play(const std::string& stream, const InputConfig& config, Ring& ring,
                            Playlist playlist) {
  return std::make_unique<Playback>(stream, config, ring, std::move(playlist));
}

}  // namespace spectrad
