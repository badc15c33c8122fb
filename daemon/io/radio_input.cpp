#include "daemon/io/radio_input.hpp"

#include <condition_variable>
#include <thread>

#include "config/tuning.hpp"
#include "daemon/io/sweeper.hpp"

namespace spectrad {
namespace {

RadioSettings with_keys(RadioSettings settings, const RadioKeys& keys) {
  for (const auto& [key, value] : keys) settings.read({"set", key, Setting::Kind::text, value});
  return settings;
}

class RadioInput final : public RawInput {
 public:
  RadioInput(const InputContext& context, RadioSetup setup)
      : RawInput(context.stream, context.config, context.ring),
        kind_(context.config.kind),
        signal_(context.config.signal),
        setup_(std::move(setup)),
        settings_(with_keys(setup_.settings, context.radio_keys)) {}

  std::string kind() const override { return kind_; }
  std::string location() const override { return setup_.location; }

  void start(Senders /*inherited*/) override {
    intake().begin();
    intake().end();
    set_state(InputState::connecting);
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }

  void stop() override { thread_.request_stop(); }

  void refuse_tuning(const std::optional<TuningRefusal>& refusal) override {
    set_problem(refusal ? "the stream cannot take the radio's own format: " + refusal->reason +
                              "; give format"
                        : "");
  }

  void change_radio(const RadioKeys& keys, const std::function<void()>& commit) override {
    const RadioSettings change = with_keys({}, keys);
    const Turn turn(*this);
    if (!radio_) throw Refusal("the radio is not open, so it cannot say whether it takes that");
    try {
      try {
        reader_->note_change(radio_->set(change));
        commit();
        settings_ = with_keys(settings_, keys);
      } catch (const Refusal&) {
        reader_->note_change(radio_->set(settings_));
        throw;
      }
    } catch (const RadioError& error) {
      lose_radio(error.what());
      throw Refusal(std::string("the radio has failed: ") + error.what());
    }
  }

 private:
  static constexpr Duration silence_patience = std::chrono::seconds(3);
  static constexpr Duration first_pause = std::chrono::milliseconds(100);
  static constexpr Duration longest_pause = std::chrono::seconds(5);

  // While it lives, another thread has the radio and the intake.
  class Turn {
   public:
    explicit Turn(RadioInput& input) : lock_(input.radio_mutex_, std::defer_lock) {
      const std::scoped_lock queue(input.queue_mutex_);
      if (!lock_.try_lock_for(std::chrono::seconds(10)))
        throw Refusal("the radio is busy, or its stream is waiting");
    }

   private:
    std::unique_lock<std::timed_mutex> lock_;
  };

  void run(const std::stop_token& stop) {
    for (Duration pause = first_pause; !stop.stop_requested();
         pause = std::min(2 * pause, longest_pause)) {
      try {
        if (serve(stop) > longest_pause) pause = first_pause;
      } catch (const OtherNativeFormat& native) {
        Tuning tuning = tuning_of(signal_);
        tuning.scalar = native.scalar;
        ask_for_tuning(tuning);
        pause = std::chrono::hours(1);
      } catch (const std::runtime_error& error) {
        if (!stop.stop_requested()) note_failure(error.what());
      }
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, stop, pause, [] { return false; });
    }
    set_state(InputState::ended);
  }

  // Returns for how long the radio has worked.
  Duration serve(const std::stop_token& stop) {
    std::unique_lock lock(radio_mutex_);
    RadioSettings settings = settings_;
    lock.unlock();
    if (setup_.sweep) settings.frequency = setup_.sweep->frequency_of(0);
    std::unique_ptr<Radio> radio = setup_.open(settings, stop);
    const Instant opened = Clock::now();
    lock.lock();
    radio_ = std::move(radio);
    reader_ = setup_.sweep ? sweep_radio(*setup_.sweep, signal_, intake())
                           : stream_radio(signal_, intake());
    for (Instant heard = opened; radio_ && !stop.stop_requested();) {
      try {
        if (reader_->step(*radio_, stop)) {
          activity().last_arrival = heard = Clock::now();
          note_success();
        }
        if (Clock::now() - heard > silence_patience)
          throw RadioError("it has given no samples for 3 s");
      } catch (const std::runtime_error& error) {
        lose_radio(stop.stop_requested() ? "" : error.what());
      }
      // A mutex is not fair, so whoever waits for the radio holds up this thread at another.
      lock.unlock();
      const std::scoped_lock queue(queue_mutex_);
      lock.lock();
    }
    if (radio_) lose_radio("");
    return Clock::now() - opened;
  }

  void lose_radio(const std::string& reason) {
    std::exchange(reader_, nullptr)->break_off();
    radio_.reset();
    if (!reason.empty()) note_failure(reason);
  }

  void note_success() {
    const std::scoped_lock lock(telling_mutex_);
    set_problem(reader_->problem());
    if (std::exchange(is_working_, true)) return;
    failure_.clear();
    set_state(InputState::connected, setup_.location);
    log::info("{}: reading {}", intake().stream(), setup_.location);
  }

  void note_failure(const std::string& reason) {
    const std::scoped_lock lock(telling_mutex_);
    is_working_ = false;
    set_state(InputState::connecting, reason);
    set_problem(fmt::format("the radio {}: {}", setup_.location, reason));
    if (std::exchange(failure_, reason) != reason)
      failures_("{}: the radio {}: {}; trying again", intake().stream(), setup_.location, reason);
  }

  const std::string kind_;
  const InputSignal signal_;
  const RadioSetup setup_;

  std::mutex queue_mutex_;
  std::timed_mutex radio_mutex_;  // For these three, and the intake.
  RadioSettings settings_;
  std::unique_ptr<Radio> radio_;
  std::unique_ptr<RadioReader> reader_;

  std::mutex telling_mutex_;
  bool is_working_ = false;
  std::string failure_;
  log::Throttle failures_{log::Level::warning};
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Input> read_radio(const InputContext& context, RadioSetup setup) {
  return std::make_unique<RadioInput>(context, std::move(setup));
}

}  // namespace spectrad
