// The rings, inputs, outputs and HTTP server of one configuration. It shares with the one before
// it all that has not changed, and takes the rest anew, so making it disturbs nothing.
#pragma once

#include "daemon/engine/engine.hpp"
#include "daemon/http/http.hpp"
#include "daemon/io/input.hpp"
#include "daemon/io/output.hpp"
#include "daemon/live/view.hpp"
#include "daemon/service/succession.hpp"

namespace spectrad {

using InputMaker =
    std::function<std::unique_ptr<Input>(const std::string& stream, const InputConfig&, Ring&)>;

// What outlives every deployment.
struct Means {
  Means();

  Engine engine;
  IoThreads ingest_threads;
  IoThreads output_threads;
  IoThreads view_thread{"view", 1};
  IoThreads http_thread{"http", 1};
  Ports ports;
  HttpRoutes routes;
  InputMaker input_maker;  // In place of the configuration's inputs.
  std::function<Retuning(const std::string& stream, const Tuning&)> retune;

  std::array<IoThreads*, 4> threads() {
    return {&http_thread, &ingest_threads, &view_thread, &output_threads};
  }
};

struct Deployment {
  struct NamedOutput {
    Count product;
    std::string name;  // Among its product's, and the same in every configuration that has it.
    const OutputConfig* config;
    std::shared_ptr<Output> output;
    std::shared_ptr<const Description> opened_with;  // Null if an earlier deployment has opened it.
  };

  struct Stream {
    const StreamConfig* config;
    std::shared_ptr<SharedRing> ring;
    std::shared_ptr<Input> input;
    std::vector<NamedOutput> outputs;
    std::vector<std::shared_ptr<View>> views;  // By product.
    Kept kept;

    const std::string& name() const { return config->plan.name; }
    const Description& description(const NamedOutput& output) const {
      return config->products[output.product].description;
    }
    std::string owner(const NamedOutput& output) const {
      return description(output).name() + " " + output.name;
    }
    bool has(const NamedOutput& output) const;
  };

  // Takes every port and file, or throws Refusal and leaves none behind. Nothing moves yet.
  Deployment(Config its_config, const Succession& succession, Means& means,
             const Deployment* previous);
  Deployment(const Deployment&) = delete;
  Deployment& operator=(const Deployment&) = delete;

  const Stream* find(const std::string& stream) const;
  std::vector<StreamSetup> setups(const Succession& succession) const;

  const Config config;
  const Hardware hardware;
  std::vector<Stream> streams;
  std::shared_ptr<HttpServer> http;
};

}  // namespace spectrad
