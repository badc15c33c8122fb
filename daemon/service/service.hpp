// A configuration brought to life: the engine with its inputs, outputs and HTTP server.
#pragma once

#include "daemon/control/control.hpp"
#include "daemon/http/http.hpp"
#include "daemon/service/health.hpp"
#include "daemon/service/trace.hpp"

namespace spectrad {

// Finds the devices, sizes the streams' tasks for them, and sees that it all fits in memory.
// Throws Refusal.
Hardware fit_to_machine(Config& config);

class Service {
 public:
  using InputMaker = std::function<std::unique_ptr<Input>(const std::string& stream,
                                                          const InputConfig&, Ring&, IoThreads&)>;

  // Takes every port and file, or throws Refusal and leaves none behind. Nothing moves yet.
  Service(Config config, const Hardware& hardware, const InputMaker& input_maker = make_input);
  ~Service();

  Engine& engine() { return engine_; }
  std::optional<Address> http_address() const;
  const std::optional<ControlServer>& control() const { return control_; }

  void start(const std::function<void(Count done, Count total)>& allocation_progress = {});
  Health health() const;

  void stop_inputs();

  // True when all inputs have ended, and the outputs have passed on all that came of them.
  bool wait_until_done(Duration timeout);

  // Stops all work, and closes the outputs in good order.
  void finish();

 private:
  struct Stream {
    std::unique_ptr<Input> input;
    std::vector<std::pair<std::string, std::unique_ptr<Output>>> outputs;  // With its product.
  };

  std::string obey(const std::string& request);
  void halt();

  const Config config_;
  const Instant born_ = Clock::now();
  std::optional<Trace> trace_;
  Engine engine_;
  IoThreads ingest_threads_;
  IoThreads output_threads_;
  IoThreads http_thread_;
  std::vector<Stream> streams_;
  std::unique_ptr<HttpServer> http_;
  std::optional<ControlServer> control_;
};

}  // namespace spectrad
