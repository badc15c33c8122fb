#include "daemon/io/input.hpp"

#include <fmt/core.h>

#include "daemon/io/generator/generator.hpp"
#include "daemon/io/nats/nats_input.hpp"
#include "daemon/io/playback.hpp"
#include "daemon/io/shared_memory/shared_memory_input.hpp"
#include "daemon/io/tcp/framed_input.hpp"
#include "daemon/io/tcp/tcp_input.hpp"
#include "daemon/io/vita49/vita49_input.hpp"
#include "daemon/io/zeromq/zeromq_input.hpp"

namespace spectrad {

std::string join_problems(const std::string& one, const std::string& other) {
  return one + (one.empty() || other.empty() ? "" : "; ") + other;
}

InputStatus Input::status() const {
  const std::scoped_lock lock(mutex_);
  return {status_.state, status_.detail,  activity_.last_arrival,
          activity_.lag, status_.problem, status_.tuning};
}

void Input::set_state(InputState state, std::string detail) {
  const std::scoped_lock lock(mutex_);
  status_.state = state;
  status_.detail = std::move(detail);
}

void Input::set_problem(std::string problem) {
  const std::scoped_lock lock(mutex_);
  status_.problem = std::move(problem);
}

void Input::ask_for_tuning(std::optional<Tuning> tuning) {
  const std::scoped_lock lock(mutex_);
  status_.tuning = tuning;
}

std::string terms_of(const InputConfig& config) {
  const std::string source = std::visit(
      Overloaded{
          [](const ListenSource& listen) { return fmt::format("listen {}", listen.address.port); },
          [](const ConnectSource& connect) { return "connect " + connect.address.text(); },
          [](const RtlTcpSource& rtl) {
            // Samples of the old tuning are on their way, so another takes a new connection.
            return fmt::format("rtl_tcp {} {} {} {} {} {}", rtl.address.text(),
                               rtl.frequency.value_or(0), rtl.sample_rate.value_or(0),
                               rtl.gain.value_or(-1000), rtl.automatic_gain, rtl.ppm.value_or(0));
          },
          [](const SharedMemorySource& /*source*/) { return std::string("shared_memory"); },
          [](const FileSource& /*source*/) { return std::string("file"); },
          [](const TestSignal& /*source*/) { return std::string("generator"); },
          [](const ZeroMqSource& /*source*/) { return std::string("zeromq"); },
          [](const Vita49Source& /*source*/) { return std::string("vita49"); },
          [](const NatsSource& /*source*/) { return std::string("nats"); }},
      config.source);
  const SampleLayout& layout = config.signal.layout;
  return fmt::format("{} {} {} {} {}", source, config.framed ? "framed" : "raw",
                     layout.format.name(), layout.channels, layout.planar);
}

std::unique_ptr<Input> make_input(const std::string& stream, const InputConfig& config, Ring& ring,
                                  IoThreads& threads, Ports& ports) {
  const auto* listen = std::get_if<ListenSource>(&config.source);
  const std::shared_ptr<const Port> port =
      listen != nullptr ? ports.open(listen->address, stream) : nullptr;
  if (config.framed) return take_framed_samples(stream, config, ring, port, threads);
  return std::visit(
      Overloaded{
          [&](const ListenSource& /*listen*/) {
            return listen_for_samples(stream, config, ring, port, threads.next());
          },
          [&](const ConnectSource& connect) {
            return connect_for_samples(stream, config, ring, connect.address, threads.next());
          },
          [&](const RtlTcpSource& rtl) {
            return connect_to_rtl_tcp(stream, config, ring, rtl, threads.next());
          },
          [&](const ZeroMqSource& zeromq) {
            return take_from_zeromq(stream, config, ring, zeromq);
          },
          [&](const Vita49Source& vita49) {
            return take_from_vita49(stream, config, ring,
                                    ports.open_datagrams(vita49.address, stream));
          },
          [&](const NatsSource& /*nats*/) { return take_from_queue(stream, config, ring); },
          [&](const SharedMemorySource& shared) {
            return share_ring(stream, config, ring, shared.socket, ports);
          },
          [&](const FileSource& file) { return play(stream, config, ring, open_files(file)); },
          [&](const TestSignal& test) {
            return play(stream, config, ring, {{make_generator(test, config.signal.layout)}});
          }},
      config.source);
}

}  // namespace spectrad
