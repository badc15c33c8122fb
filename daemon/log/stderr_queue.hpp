// Carries lines to stderr on a thread of its own, so that a pipe that nobody reads holds up no
// other thread. The log uses it in the daemon. Every call is for any thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "pipeline/base/basics.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad::log {

// Blocks while stderr is full. False if stderr refuses the text, as a closed pipe does.
bool write_to_stderr(std::string_view text);

class StderrQueue {
 public:
  // Makes the line that stands in the place of so many lost ones.
  using LossNotice = std::function<std::string(Count lines)>;

  explicit StderrQueue(LossNotice loss_notice);
  ~StderrQueue() = delete;  // Its threads may be blocked until the process ends.

  // Never blocks. When the queue is full, its oldest lines are lost.
  void push(std::string line);

  // What is written to this descriptor joins the queue. It is -1 if no pipe could be made.
  int inlet() const { return inlet_; }

  void flush_by(Instant deadline);
  Count lines_lost() const;

 private:
  void write_lines();
  void read_lines(int pipe);

  const LossNotice loss_notice_;
  int inlet_ = -1;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> lines_;
  Count bytes_ = 0;
  Count lost_ = 0;
  Count unreported_ = 0;  // Lines that were pushed out since the last notice.
  bool is_writing_ = false;
};

}  // namespace spectrad::log
