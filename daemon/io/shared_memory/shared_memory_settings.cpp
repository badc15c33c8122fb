// The settings of the input and the output `shared_memory`.
#include "config/input_settings.hpp"
#include "config/output_settings.hpp"
#include "daemon/io/shared_memory/shared_memory_input.hpp"
#include "daemon/io/shared_memory/shared_memory_output.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

struct SharedMemorySource final : Comparable<SharedMemorySource, InputSource> {
  std::filesystem::path socket;

  std::unique_ptr<Input> open(const InputContext& context) const override {
    return share_ring(context.stream, context.config, context.ring, socket, context.ports);
  }
  std::string terms() const override { return "shared_memory raw"; }
  std::vector<std::filesystem::path> local_sockets() const override { return {socket}; }
  bool shares_ring() const override { return true; }
  bool operator==(const SharedMemorySource&) const = default;
};

InputConfig read_shared_memory(InputReader& reader) {
  InputConfig input = reader.read_shared_keys();
  if (input.drop_when_full) {
    reader.keys()
        .require("when_full")
        .refuse("a shared_memory producer sees a full ring itself, and can drop with spectrad_gap");
  }
  if (input.signal.flags_missing)
    reader.keys()
        .require("when_missing")
        .refuse("what a shared_memory producer loses is always a gap");
  const auto source = std::make_shared<SharedMemorySource>();
  source->socket = as_path(reader.value(), reader.folder());
  input.source = source;
  return input;
}

std::shared_ptr<const OutputTarget> read_shared_memory_output(const Options& keys,
                                                              const Description& /*description*/,
                                                              const std::filesystem::path& folder) {
  const auto target = std::make_shared<SharedMemoryTarget>();
  target->socket = as_path(keys.require("shared_memory"), folder);
  target->wait_when_slow = waits_when_slow(keys);
  return target;
}

}  // namespace

Kinds shared_memory_transport() {
  const OptionTable options{{"shared_memory", value_type::path(), "",
                             "The socket through which a producer on this machine gets the ring.",
                             true}};
  const OptionTable output{
      {"shared_memory", value_type::path(), "",
       "The socket through which readers on this machine get the results.", true},
      when_slow_option()};
  return {.inputs = {{options, read_shared_memory}},
          .outputs = {{output, read_shared_memory_output}}};
}

}  // namespace spectrad
