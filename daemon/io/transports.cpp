#include "daemon/io/transports.hpp"

namespace spectrad {

const Kinds& all_kinds() {
  static const Kinds all = [] {
    Kinds kinds;
    for (const Kinds& transport : all_transports()) {
      std::ranges::copy(transport.inputs, std::back_inserter(kinds.inputs));
      std::ranges::copy(transport.outputs, std::back_inserter(kinds.outputs));
      std::ranges::copy(transport.forwards, std::back_inserter(kinds.forwards));
    }
    return kinds;
  }();
  return all;
}

}  // namespace spectrad
