// The state is a line of JSON, then each stream's remaining bytes in turn, and then each stream's
// saved graph. A key that the first release did not write is optional.
#include "daemon/service/handover.hpp"

#include <nlohmann/json.hpp>

#include "daemon/log/log.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {
namespace {

using Json = nlohmann::ordered_json;

constexpr int version = 1;

// It sorts before the sockets', so it is stored even if there is no room for all of those.
const std::string state_name = std::string(handover_prefix) + "index";

Json name_all(std::vector<Descriptor> sockets, NamedDescriptors& named) {
  Json names = Json::array();
  for (Descriptor& socket : sockets) {
    const std::string name = fmt::format("{}socket-{}", handover_prefix, named.size());
    named[name] = std::move(socket);
    names.push_back(name);
  }
  return names;
}

// Up to the first that is missing, since a later sender must not be taken for an earlier.
std::vector<Descriptor> find_all(const Json& names, NamedDescriptors& named) {
  std::vector<Descriptor> sockets;
  for (const std::string name : names) {
    if (!named[name]) break;
    sockets.push_back(std::move(named[name]));
  }
  return sockets;
}

// The first release gave some kinds of input by number, as "local 7".
std::string with_named_kind(const std::string& terms) {
  const std::map<std::string, std::string> names{
      {"local 2", "shared_memory"}, {"local 3", "file"},   {"local 4", "generator"},
      {"local 6", "zeromq"},        {"local 7", "vita49"}, {"local 8", "nats"}};
  const auto found = names.find(terms.substr(0, 7));
  return found != names.end() ? found->second + terms.substr(7) : terms;
}

// It may hold many packets, so it has a file of its own.
Json name_position(const std::vector<std::uint8_t>& position, NamedDescriptors& named) {
  std::vector<Descriptor> file;
  if (!position.empty())
    write_at(file.emplace_back(memory_file("spectrad-position")),
             std::as_bytes(std::span(position)), 0);
  return name_all(std::move(file), named);
}

std::vector<std::uint8_t> find_position(const Json& names, NamedDescriptors& named) {
  std::vector<Descriptor> file = find_all(names, named);
  if (file.empty()) return {};
  const SharedMemory memory(std::move(file.front()));
  const auto* first = reinterpret_cast<const std::uint8_t*>(memory.data());
  return {first, first + memory.size()};
}

std::span<const std::byte> take_bytes(std::span<const std::byte>& bytes, std::size_t size) {
  if (size > bytes.size()) throw std::runtime_error("it is cut short");
  return std::exchange(bytes, bytes.subspan(size)).first(size);
}

Handover::Stream read_stream(const Json& entry, std::span<const std::byte>& bytes,
                             NamedDescriptors& named) {
  Handover::Stream stream{with_named_kind(entry.at("terms")),
                          {entry.at("first_sample")},
                          entry.at("next_sample"),
                          {find_all(entry.at("senders"), named), entry.at("unwanted_bytes")}};
  stream.senders.position = find_position(entry.value("position", Json::array()), named);
  if (entry.contains("tuning")) stream.tuning = load_tuning(entry.at("tuning"));
  const std::span<const std::byte> own = take_bytes(bytes, entry.at("bytes"));
  Remainder& remainder = stream.remainder;
  remainder.bytes.assign(own.begin(), own.end());
  remainder.next_frames = entry.at("next_frames").get<NextFrames>();
  for (const auto& [first, samples, channel, channels] :
       entry.value("missing", std::vector<std::array<Count, 4>>()))
    remainder.missing.push_back({{first, samples}, {channel, channels}});
  remainder.dating.time = Timestamp::parse(entry.at("time"));
  for (const TimeSource clock : {TimeSource::sender, TimeSource::config}) {
    if (entry.at("clock") == name_of(clock)) remainder.dating.clock = clock;
  }
  return stream;
}

std::vector<std::array<Count, 4>> listed(const std::vector<Missing>& missing) {
  std::vector<std::array<Count, 4>> list;
  list.reserve(missing.size());
  for (const auto& [samples, channels] : missing)
    list.push_back({samples.first, samples.count, channels.first, channels.count});
  return list;
}

}  // namespace

NamedDescriptors pack(Handover&& handover) {
  NamedDescriptors named;
  Json state{{"version", version},
             {"streams", Json::array()},
             {"outputs", Json::array()},
             {"ports", Json::array()}};
  std::vector<std::vector<std::uint8_t>> graphs;
  for (auto& [name, stream] : handover.streams) {
    const Remainder& remainder = stream.remainder;
    state["streams"].push_back({{"name", name},
                                {"terms", stream.terms},
                                {"first_sample", remainder.first_sample},
                                {"next_sample", stream.next_sample},
                                {"next_frames", remainder.next_frames},
                                {"missing", listed(remainder.missing)},
                                {"bytes", remainder.bytes.size()},
                                {"graph_bytes", graphs.emplace_back(stream.graph.save()).size()},
                                {"time", remainder.dating.time ? remainder.dating.time->iso() : ""},
                                {"clock", name_of(remainder.dating.clock)},
                                {"senders", name_all(std::move(stream.senders.sockets), named)},
                                {"unwanted_bytes", stream.senders.unwanted_bytes},
                                {"position", name_position(stream.senders.position, named)}});
    if (stream.tuning) state["streams"].back()["tuning"] = save_tuning(*stream.tuning);
  }
  for (auto& [name, readers] : handover.outputs) {
    state["outputs"].push_back({{"name", name},
                                {"terms", readers.terms},
                                {"readers", name_all(std::move(readers.sockets), named)}});
  }
  for (auto& [key, socket] : handover.ports) {
    std::vector<Descriptor> one;
    one.push_back(std::move(socket));
    state["ports"].push_back({{"key", key}, {"sockets", name_all(std::move(one), named)}});
  }
  const Descriptor& file = named[state_name] = memory_file("spectrad-handover");
  const std::string line = state.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  write_at(file, std::as_bytes(std::span(line)), 0);
  Count offset = std::ssize(line);
  for (const auto& [name, stream] : handover.streams) {
    write_at(file, stream.remainder.bytes, offset);
    offset += std::ssize(stream.remainder.bytes);
  }
  for (const std::vector<std::uint8_t>& graph : graphs) {
    write_at(file, std::as_bytes(std::span(graph)), offset);
    offset += std::ssize(graph);
  }
  return named;
}

Handover unpack(NamedDescriptors descriptors) try {
  Handover handover;
  if (!descriptors.contains(state_name)) return handover;
  const SharedMemory file(std::move(descriptors[state_name]));
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const Json state = Json::parse(text.substr(0, text.find('\n')));
  if (state.at("version") != version) throw std::runtime_error("it is of a later release");
  std::span<const std::byte> bytes = file.bytes().subspan(text.find('\n') + 1);
  for (const Json& entry : state.at("streams"))
    handover.streams[entry.at("name")] = read_stream(entry, bytes, descriptors);
  for (const Json& entry : state.at("streams")) {
    if (entry.contains("graph_bytes"))
      handover.streams[entry.at("name")].graph =
          SavedGraph::load(take_bytes(bytes, entry.at("graph_bytes")));
  }
  for (const Json& entry : state.at("outputs")) {
    handover.outputs[entry.at("name")] = {entry.at("terms"),
                                          find_all(entry.at("readers"), descriptors)};
  }
  for (const Json& entry : state.at("ports")) {
    for (Descriptor& socket : find_all(entry.at("sockets"), descriptors))
      handover.ports[entry.at("key")] = std::move(socket);
  }
  return handover;
} catch (const std::exception& error) {
  log::warning("cannot use what the last process left, so its connections are closed: {}",
               error.what());
  return {};
}

}  // namespace spectrad
