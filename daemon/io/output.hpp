// A destination of a product's results.
#pragma once

#include <any>
#include <memory>
#include <typeindex>

#include "config/config.hpp"
#include "daemon/engine/delivery.hpp"
#include "daemon/engine/ring.hpp"
#include "daemon/net/io_threads.hpp"
#include "daemon/net/ports.hpp"

namespace spectrad {

// What takes an output's results. Health and the metrics go by this.
enum class Recipient { readers, disk, broker, scraper };

// Something that only one kind of output counts. Health and the metrics show it by its name.
struct OutputCount {
  const char* name;
  const char* help;
  Count value = 0;
};

// One value of a result, for /metrics.
struct Reading {
  std::vector<std::pair<std::string, std::string>> labels;
  double value = 0;
};

struct Readings {
  std::vector<Reading> values;
  std::optional<Timestamp> time;  // Of their first sample.
  Instant arrived;
};

struct OutputStatus {
  Count readers = 0;
  Count samples_lost = 0;  // In gaps of this output alone.
  std::string problem;
  bool flushed = true;  // It has passed on all that it was given.
  bool closed = false;
  bool holds_up = false;  // It keeps the stream waiting for its reader or its disk.
  std::vector<OutputCount> counts;
};

class Output {
 public:
  virtual ~Output() = default;

  virtual std::string kind() const = 0;      // As the configuration names it.
  virtual std::string location() const = 0;  // Its address or path.
  virtual Recipient recipient() const { return Recipient::readers; }
  virtual OutputStatus status() const = 0;
  virtual std::optional<Readings> readings() const { return std::nullopt; }

  // `inherited` are readers that a predecessor with the same terms has released.
  virtual void start(std::vector<Descriptor> inherited) = 0;

  // Called on the engine's thread, so they only hand over.
  virtual void deliver(const DeliveryPointer& delivery) = 0;
  virtual void switch_to(const Description& description, SampleIndex first_sample) = 0;
  virtual void expect_results() {}

  // For a configuration of the same identity.
  virtual void revise(const OutputConfig& config) = 0;

  virtual void stop_admitting() {}

  // Copies the results that it holds at present, so that the stream no longer waits for them. It
  // still passes them on if it can.
  virtual void let_go() = 0;

  // Nothing more will be delivered. It lets go of all that it holds; the status says when.
  virtual void close() = 0;
  virtual std::vector<Descriptor> release_readers() { return {}; }  // Once it has.

  // The run has ended in good order. Once it has closed.
  virtual void finish() {}
};

// Objects that the outputs of one start or reload have in common, one of each type.
class SharedByOutputs {
 public:
  template <class Shared>
  Shared& get() {
    std::any& object = objects_[typeid(Shared)];
    return object.has_value() ? std::any_cast<Shared&>(object) : object.emplace<Shared>();
  }

 private:
  std::map<std::type_index, std::any> objects_;
};

// What `OutputTarget::open` makes an output from. The threads outlive the output.
struct OutputContext {
  const std::string& owner;  // The output's name among all those of the process.
  const Description& description;
  IoThreads& threads;
  Ports& ports;
  SharedByOutputs& shared;
  // For an output whose target has `held_samples`. It is opened anew whenever the ring changes.
  const InputSignal& samples;
  std::shared_ptr<Ring> ring;
};

}  // namespace spectrad
