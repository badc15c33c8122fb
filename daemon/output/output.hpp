// A destination of a product's results.
#pragma once

#include <memory>

#include "config/config.hpp"
#include "daemon/engine/delivery.hpp"
#include "daemon/net/io_threads.hpp"

namespace spectrad {

struct OutputStatus {
  Count readers = 0;
  Count samples_lost = 0;  // In gaps of this output alone.
  std::string problem;
  bool flushed = true;  // It has passed on all that it was given.
};

class Output {
 public:
  virtual ~Output() = default;

  virtual std::string kind() const = 0;      // As the configuration names it.
  virtual std::string location() const = 0;  // Its address or path.
  virtual OutputStatus status() const = 0;

  virtual void start() = 0;

  // Called on the engine's thread, so it only hands over.
  virtual void deliver(const DeliveryPointer& delivery) = 0;

  virtual void expect_results() {}

  // The run has ended in good order, and nothing more will be delivered.
  virtual void finish() {}
};

// Takes its port or creates its file now, and throws Refusal if it cannot.
std::unique_ptr<Output> make_output(const OutputConfig& config, const Description& description,
                                    IoThreads& threads);

}  // namespace spectrad
