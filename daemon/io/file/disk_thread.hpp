// The thread that makes all the system calls of one file output, in order. A hung disk can block
// it for good, so no other thread has to wait for it without a limit, and it can be left behind.
#pragma once

#include <thread>

#include "daemon/io/loan.hpp"

namespace spectrad {

class DiskThread {
 public:
  // A disk that has been silent for so long counts as hung.
  static constexpr Duration patience = std::chrono::seconds(4);

  // `chore` is run between the steps, once a second.
  explicit DiskThread(std::function<void()> chore);
  DiskThread(const DiskThread&) = delete;
  DiskThread& operator=(const DiskThread&) = delete;

  // Lets the steps finish. If the disk hangs, the thread is left to finish them whenever it can,
  // so the steps and the chore must own all that they use.
  ~DiskThread();

  // The queue has no bound of its own, since the stream waits for the loans in it.
  void enqueue(OutputStep step);

  // The thread ends after this step, and none may follow it. A second call does nothing.
  void end_with(std::function<void()> last);

  void let_go();  // Of each loan in the queue.

  bool is_idle() const;  // Every step is done.

  // How long the thread has been at work without progress. Zero while it rests.
  Duration silence() const;

  // Waits until every step is done, or the disk counts as hung. True if they are done.
  bool wait();

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace spectrad
