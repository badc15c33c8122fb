// What a process leaves to the next when the service restarts: its sockets, and where its streams
// stand. The next may be a later release, so the form of the state has a version.
#pragma once

#include "daemon/io/input.hpp"
#include "daemon/service/saved_graph.hpp"

namespace spectrad {

using NamedDescriptors = std::map<std::string, Descriptor>;

struct Handover {
  struct Stream {
    std::string terms;
    Remainder remainder;
    SampleIndex next_sample = 0;  // After the remainder.
    Senders senders;
    std::optional<Tuning> tuning;  // As its sender has told it.
    SavedGraph graph;
  };

  struct Readers {
    std::string terms;
    std::vector<Descriptor> sockets;
  };

  std::map<std::string, Stream> streams;
  std::map<std::string, Readers> outputs;
  NamedDescriptors ports;             // By key.
  std::vector<Descriptor> activated;  // From a socket unit. They are systemd's to pass on.
};

constexpr std::string_view handover_prefix = "spectrad-handover-";

// Sockets, and a file in memory that says what they are. Every name has the prefix.
NamedDescriptors pack(Handover&& handover);

// What cannot be understood is closed, with a warning.
Handover unpack(NamedDescriptors descriptors);

}  // namespace spectrad
