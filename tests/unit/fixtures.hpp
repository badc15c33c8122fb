// Streams for tests, written as a user would write them.
#pragma once

#include <random>
#include <string>

#include "config/config.hpp"
#include "config/yaml.hpp"
#include "daemon/engine/worker_process.hpp"
#include "daemon/io/transports.hpp"

namespace spectrad {

// `input` and `products` are the insides of YAML maps.
inline StreamConfig stream_from(const std::string& input, const std::string& products) {
  const std::string text =
      "streams: {s: {input: {listen: 0, " + input + "}, products: {" + products + "}}}";
  return read_config(read_yaml_text(text, "test", "the configuration"), {}, all_kinds())
      .streams.front();
}

// A stream's first ring with its memory, as the daemon shares it with workers.
inline SharedPlan shared_input(StreamPlan plan,
                               std::shared_ptr<const SharedMemory> ring = nullptr) {
  if (!ring) ring = SharedPlan::ring_for(plan.input());
  return {std::make_shared<Revision>(first_revision(std::move(plan))), 0, std::move(ring)};
}

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  Count between(Count least, Count most) {
    return least + static_cast<Count>(engine_() % (most - least + 1));
  }
  bool one_in(Count cases) { return between(1, cases) == 1; }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace spectrad
