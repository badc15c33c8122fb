// A configuration brought to life, and changed while it runs. `health`, `set` and the HTTP routes
// are for any thread; the rest is for the one that made it.
#pragma once

#include "daemon/service/deployment.hpp"
#include "daemon/service/device_keeper.hpp"
#include "daemon/service/fit.hpp"
#include "daemon/service/handover.hpp"
#include "daemon/service/health.hpp"
#include "daemon/service/parameter_changes.hpp"
#include "daemon/service/trace.hpp"

namespace spectrad {

class Service {
 public:
  struct ReloadHooks {
    Engine::AllocationProgress on_allocation;
    std::function<void()> while_waiting;
    std::function<bool()> should_cancel;
  };

  // Takes every port and file, or throws Refusal and leaves none behind. Nothing moves yet.
  Service(Config config, const Hardware& hardware, InputMaker input_maker = {},
          Handover inherited = {});
  ~Service();

  Engine& engine() { return means_.engine; }
  DeviceKeeper& devices() { return devices_; }
  std::shared_ptr<const Deployment> deployment() const;

  // Before `start`: the first product's deliveries go there too.
  void tap(std::function<void(const DeliveryPointer&)> deliver);

  void start(const Engine::AllocationProgress& on_allocation = {});
  Health health(bool with_readings = false) const;

  // These two are whole, or not at all: if they throw Refusal, nothing has changed.
  // `read` has to give a configuration that is planned for the tunings that senders have told.
  void reload(const std::function<Config(const Tunings&)>& read, const ReloadHooks& hooks);
  SampleIndex set(const SetRequest& request);    // Returns the sample from which it holds.
  void note_reload(const std::string& refusal);  // Empty for one that was applied.

  // Whether the engine and every event loop have had a turn since it last said so.
  bool has_made_progress();

  void stop_inputs();
  void interrupt_inputs();
  void give_up();  // All that is not done becomes a gap, or is left to the rest of a pool.

  // True when all inputs have ended, and the outputs have passed on all that came of them.
  bool wait_until_done(Duration timeout);

  // Stops all work, and closes the outputs in good order.
  void finish();
  Handover leave();  // After that.

 private:
  void take_over(const Deployment::Stream& stream);
  void await_workers(const Deployment& next, const Succession& succession,
                     const ReloadHooks& hooks);
  void revise_for_reload(const Deployment& next, const Succession& succession);
  Retuning retune(const std::string& stream, const Tuning& tuning);
  StreamPositions positions();
  void halt();

  const Instant born_ = Clock::now();
  std::optional<Trace> trace_;
  Means means_;
  DeviceKeeper devices_{means_.engine};
  Handover inherited_;
  Succession first_;  // Until `start`.
  std::vector<std::weak_ptr<const void>> probes_;
  std::optional<Count> probed_turns_;

  // It is held through a reload and through any change of parameters, and before `mutex_`.
  std::mutex planning_;
  bool has_halted_ = false;
  log::Throttle changes_{log::Level::info};

  mutable std::mutex mutex_;  // Keeps the deployment and the engine's streams in step.
  std::shared_ptr<const Deployment> deployment_;
  std::shared_ptr<const Deployment> outgoing_;  // During a reload, handlers still point into it.
  Reloads reloads_;
  mutable WaitingTimes waiting_times_;
};

}  // namespace spectrad
