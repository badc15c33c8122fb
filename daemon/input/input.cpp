#include "daemon/input/input.hpp"

#include "daemon/input/file_reader.hpp"
#include "daemon/input/framed_input.hpp"
#include "daemon/input/generator.hpp"
#include "daemon/input/playback.hpp"
#include "daemon/input/shared_memory_input.hpp"
#include "daemon/input/tcp_input.hpp"

namespace spectrad {

InputStatus Input::status() const {
  const std::scoped_lock lock(mutex_);
  return {status_.state, status_.detail, activity_.last_arrival, activity_.last_drop};
}

void Input::set_state(InputState state, std::string detail) {
  const std::scoped_lock lock(mutex_);
  status_ = {state, std::move(detail)};
}

std::unique_ptr<Input> make_input(const std::string& stream, const InputConfig& config, Ring& ring,
                                  IoThreads& threads) {
  if (config.framed) return take_framed_samples(stream, config, ring, threads);
  return std::visit(
      Overloaded{
          [&](const ListenSource& listen) {
            return listen_for_samples(stream, config, ring, listen.address, threads.next());
          },
          [&](const ConnectSource& connect) {
            return connect_for_samples(stream, config, ring, connect.address, threads.next());
          },
          [&](const SharedMemorySource& shared) {
            return share_ring(stream, config, ring, shared.socket);
          },
          [&](const FileSource& file) {
            return play(stream, config, ring, {{open_raw_file(file.path)}, file.repeat});
          },
          [&](const TestSignal& test) {
            return play(stream, config, ring, {{make_generator(test, config.signal.layout)}});
          }},
      config.source);
}

}  // namespace spectrad
