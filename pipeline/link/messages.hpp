// What the daemon and a worker say to each other. Plain structs will do, since the two have made
// sure that they come from one build (greeting.hpp).
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <variant>

#include "pipeline/graph/supervision.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {
namespace message {

// The worker's end of its channel.
constexpr int worker_descriptor = 3;

struct Open {
  Count memory_cap = 0;    // 0 for none.
  Count threads = 1;       // Of a CPU.
  bool times_all = false;  // Otherwise a busy GPU times only some of its tasks.
};

// Comes with its memories: the encoded plan, the ring, this worker's result memory, and the slab
// store if there is one.
struct Load {
  Count stream = 0;
  Count version = 0;
};

// Another version of a loaded plan, which differs only in its numbers. It comes with that plan,
// encoded against the version that was sent last.
struct Revise {
  Count stream = 0;
  Count version = 0;
};

// No job will name that version again.
struct Forget {
  Count stream = 0;
  Count version = 0;
};

// Every stream has been sent.
struct Start {};

struct Drill {
  Fault fault = Fault::crash;
  Count spoiled_stream = 0;  // The known answer's: a drill never touches a real result.
};

struct Ready {};

// The task has finished one of its legs, and has more.
struct Progressed {
  TaskId task = 0;
};

struct Done {
  TaskId task = 0;
  TaskTimes times;
};

// The worker's last words.
struct Failed {
  Failed() = default;
  Failed(std::string_view why, bool is_refusal) : refusal(is_refusal) {
    why.copy(text.data(), text.size() - 1);
  }

  std::string reason() const { return text.data(); }

  bool refusal = false;  // The plan cannot run on this device, so trying again will not help.
  std::array<char, 1000> text{};
};

}  // namespace message

using Message = std::variant<message::Open, message::Load, message::Start, Task, message::Ready,
                             message::Done, message::Failed, message::Drill, message::Revise,
                             message::Forget, message::Progressed>;

}  // namespace spectrad
