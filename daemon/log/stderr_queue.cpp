#include "daemon/log/stderr_queue.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>

namespace spectrad::log {
namespace {

constexpr Count most_queued_bytes = 2 * MiB;

// The thread takes no signals, since the daemon waits for them on its main thread.
void start_thread(const char* name, std::function<void()> run) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(run));
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ::pthread_setname_np(thread.native_handle(), name);
  thread.detach();
}

}  // namespace

// It does without stdio, whose lock a blocked thread would still hold when `exit` wants it.
bool write_to_stderr(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(STDERR_FILENO, text.data(), text.size()));
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{STDERR_FILENO, POLLOUT, 0};
      ::poll(&room, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

StderrQueue::StderrQueue(LossNotice loss_notice) : loss_notice_(std::move(loss_notice)) {
  start_thread("log", [this] { write_lines(); });
  if (std::array<int, 2> ends{}; ::pipe2(ends.data(), O_CLOEXEC) == 0) {
    inlet_ = ends[1];
    start_thread("log-inlet", [this, pipe = ends[0]] { read_lines(pipe); });
  }
}

void StderrQueue::push(std::string line) {
  const std::scoped_lock lock(mutex_);
  bytes_ += std::ssize(lines_.emplace_back(std::move(line)));
  for (; bytes_ > most_queued_bytes; lines_.pop_front()) {
    bytes_ -= std::ssize(lines_.front());
    ++lost_;
    ++unreported_;
  }
  changed_.notify_all();
}

void StderrQueue::flush_by(Instant deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return lines_.empty() && !is_writing_; });
}

Count StderrQueue::lines_lost() const {
  const std::scoped_lock lock(mutex_);
  return lost_;
}

void StderrQueue::write_lines() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [this] { return !lines_.empty(); });
    const std::string line = std::move(lines_.front());
    lines_.pop_front();
    bytes_ -= std::ssize(line);
    const Count missing = std::exchange(unreported_, 0);
    is_writing_ = true;
    lock.unlock();
    if (missing > 0) write_to_stderr(loss_notice_(missing));
    const bool written = write_to_stderr(line);
    lock.lock();
    if (!written) ++lost_;
    is_writing_ = false;
    changed_.notify_all();
  }
}

// Only whole lines are queued, so that none of the log's own begins in the middle of one.
void StderrQueue::read_lines(int pipe) {
  std::string line;
  std::array<char, 4 * KiB> bytes{};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(::read(pipe, &bytes, bytes.size()))) > 0;) {
    for (const char byte : std::string_view(bytes.data(), size)) {
      if (byte != '\n') line += byte;
      if (byte == '\n' || line.size() == bytes.size()) push(std::exchange(line, {}) + '\n');
    }
  }
}

}  // namespace spectrad::log
