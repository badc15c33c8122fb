#include "pipeline/worker/worker.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/greeting.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {
namespace {

// One thread acquires tasks and submits them; another sleeps on the oldest and reports it. The
// daemon never has more tasks out than there are slots, so the next slot is always free.
class Worker {
 public:
  Worker(const WorkerProgram& program, Channel channel)
      : program_(program), channel_(std::move(channel)) {}

  // Ends the process when the daemon closes the channel.
  [[noreturn]] void run() {
    std::jthread reporter([this] { fail_on_error([this] { report_tasks(); }); });
    fail_on_error([this] {
      Message message;
      while (channel_.receive(message, files_) == Channel::Outcome::moved) {
        std::visit([this](const auto& received) { handle(received); }, message);
      }
    });
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
    }
    changed_.notify_one();
    reporter.join();
    // Destroying thousands of plans one by one takes seconds, and the process's end frees them all.
    std::exit(0);
  }

 private:
  struct Submitted {
    TaskId task;
    Leg leg;
    Count slot;
    std::span<std::byte> to_spoil;
    bool after_pause = false;  // Under a light load, a reader is waiting for this very task.
  };

  void handle(const message::Open& open) {
    const auto cap = open.memory_cap > 0 ? std::optional(open.memory_cap) : std::nullopt;
    slots_ = device_traits(program_.kind, cap).slots * open.threads;
    device_ = program_.open({cap, open.threads, open.times_all});
  }

  void handle(const message::Load& load) {
    RingPlan plan = decode_plan(SharedMemory(std::move(files_.at(0))));
    const auto& ring =
        memories_.emplace_back(std::move(files_.at(1)), SharedMemory::Mapping::mirrored);
    const auto& results = memories_.emplace_back(std::move(files_.at(2)));
    results.take_pages();
    const std::span store = files_.size() > 3 ? memories_.emplace_back(std::move(files_[3])).bytes()
                                              : std::span<std::byte>();
    const std::size_t reach = ring.size() + round_up(plan.sizes.reach_bytes, ring_step);
    const std::string name = plan.name;
    results_[load.stream] = results.bytes();
    try {
      plans_[load.stream] = std::make_shared<PlanVersions>(load.version, std::move(plan));
      device_->load(load.stream, plans_[load.stream],
                    {{ring.data(), reach}, results.bytes(), store});
    } catch (const Refusal& refusal) {
      throw Refusal(fmt::format("stream {} {}", in_quotes(name), refusal.what()));
    }
  }

  void handle(const message::Revise& revise) {
    PlanVersions& versions = *plans_.at(revise.stream);
    versions.add(revise.version,
                 decode_plan(SharedMemory(std::move(files_.at(0))), &versions.newest()->plan));
  }

  void handle(const message::Forget& forget) { plans_.at(forget.stream)->forget(forget.version); }

  void handle(const message::Start& /*start*/) {
    device_->finish_loading();
    channel_.send(message::Ready{});
  }

  void handle(const message::Drill& drill) {
    switch (drill.fault) {
      case Fault::hang: return device_->rehearse_hang();
      case Fault::error: return device_->rehearse_error();
      case Fault::crash: std::raise(SIGKILL); return;
      case Fault::wrong_result: spoiled_stream_ = drill.spoiled_stream;
    }
  }

  void handle(const Task& task) {
    const Instant now = Clock::now();
    const bool after_pause =
        now - std::exchange(last_task_, now) > light_load_pause || task.kind == Task::Kind::finish;
    const Count slot = take_slot();
    const std::span to_spoil =
        results_.at(task.stream)
            .subspan(task.output.first, task.stream == spoiled_stream_ ? task.output.count : 0);
    for (const Leg& leg : task.legs(plans_.at(task.stream)->newest()->plan)) {
      device_->submit(task, leg, slot);
      {
        const std::scoped_lock lock(mutex_);
        submitted_.push_back({task.id, leg, slot, to_spoil, after_pause});
      }
      changed_.notify_one();
    }
    // A sum that this block completes comes back to be finished.
    const bool may_complete =
        std::ranges::any_of(task.jobs, [](const Job& job) { return job.head_frames > 0; });
    if (after_pause && may_complete && program_.kind == DeviceKind::cuda) {
      for (pollfd next{channel_.descriptor(), POLLIN};
           Clock::now() < now + eager_wait && ::poll(&next, 1, 0) == 0;) {
      }
    }
  }

  template <class Reply>
  void handle(const Reply& /*reply*/) {
    throw std::runtime_error("the daemon sent a message that only workers send");
  }

  // The lock also orders the slot's new use after the reporting thread's last look at it.
  Count take_slot() {
    const std::scoped_lock lock(mutex_);
    if (submitted_count_ - reported_count_ >= slots_)
      throw std::runtime_error("the daemon sent more tasks than there are slots");
    return submitted_count_++ % slots_;
  }

  void report_tasks() {
    while (const std::optional<Submitted> oldest = oldest_submitted()) {
      const TaskTimes times = device_->wait(oldest->slot, oldest->leg, oldest->after_pause);
      if (!oldest->to_spoil.empty()) oldest->to_spoil.back() ^= std::byte{1};
      pop_oldest();
      channel_.send(oldest->leg.is_last() ? Message(message::Done{oldest->task, times})
                                          : message::Progressed{oldest->task});
    }
  }

  std::optional<Submitted> oldest_submitted() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !submitted_.empty(); });
    if (submitted_.empty()) return std::nullopt;
    return submitted_.front();
  }

  void pop_oldest() {
    const std::scoped_lock lock(mutex_);
    if (submitted_.front().leg.is_last()) ++reported_count_;
    submitted_.pop_front();
  }

  // After an error the device may be in any state, and tidying up could hang on it.
  template <class Action>
  void fail_on_error(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      const bool refusal = dynamic_cast<const Refusal*>(&error) != nullptr;
      channel_.send(message::Failed(error.what(), refusal));
      std::_Exit(1);
    }
  }

  const WorkerProgram& program_;
  Channel channel_;
  std::vector<Descriptor> files_;
  std::deque<SharedMemory> memories_;
  std::unique_ptr<Device> device_;
  std::map<Count, std::shared_ptr<PlanVersions>> plans_;
  std::map<Count, std::span<std::byte>> results_;
  std::optional<Count> spoiled_stream_;
  Count slots_ = 1;
  Count submitted_count_ = 0;
  Instant last_task_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Submitted> submitted_;  // Legs.
  Count reported_count_ = 0;         // Tasks.
  bool closed_ = false;
};

// Returns only if the daemon is of another build, or has gone.
void serve_daemon(const WorkerProgram& program, std::string_view own_path) {
  Channel channel{Descriptor(message::worker_descriptor)};
  if (receive_greeting(channel) != Greeted::by_same_build)
    return send_refusal(channel, other_build_text(own_path));
  send_greeting(channel);
  Worker(program, std::move(channel)).run();
}

// For the commands that are given a plan in the channel's place.
RingPlan plan_from_daemon(std::string_view own_path) {
  const char* mark = std::getenv(build_mark_variable);
  if (mark == nullptr || std::string_view(mark) != build_mark())
    throw Refusal("cannot be used: " + other_build_text(own_path));
  return decode_plan(SharedMemory(Descriptor(message::worker_descriptor)));
}

}  // namespace

int worker_main(const WorkerProgram& program, std::span<char*> arguments) try {
  // A worker that is stuck in its device would never notice that the channel has closed.
  check_call(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the worker's life to the daemon's");
  const std::string command = arguments.size() > 1 ? arguments[1] : "";
  if (command == "serve") {
    serve_daemon(program, arguments[0]);
    return 1;
  }
  if (command == "list") {
    fmt::print("{}", program.list());
  } else if (command == "versions" && program.versions) {
    const auto [driver, build] = program.versions();
    fmt::print("{} {}\n", driver, build);
  } else if (command == "compile") {
    for (const KernelSource& source : kernels_of(plan_from_daemon(arguments[0])))
      program.try_kernel(source);
  } else if (command == "resident" && arguments.size() == 3 && program.resident) {
    const SharedMemory samples{Descriptor(message::worker_descriptor + 1)};
    const std::chrono::duration<double> duration(std::stod(arguments[2]));
    fmt::print("{}\n", program.resident(plan_from_daemon(arguments[0]), samples.bytes(), duration));
  } else if (command == "exchange" && arguments.size() == 5 && program.exchange) {
    const std::chrono::duration<double> duration(std::stod(arguments[4]));
    fmt::print("{}\n",
               program.exchange(std::stoll(arguments[2]), std::stoll(arguments[3]), duration));
  } else if (command == "ceiling" && arguments.size() == 4) {
    const std::chrono::duration<double> duration(std::stod(arguments[3]));
    fmt::print("{}\n", program.ceiling(std::stoll(arguments[2]), duration));
  } else {
    fmt::print(stderr, "This program is started by spectrad; see spectrad --help.\n");
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

}  // namespace spectrad
