#include "daemon/net/io_threads.hpp"

#include <pthread.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

namespace spectrad {

IoThreads::IoThreads(std::string name, Count most) : name_(std::move(name)), most_(most) {}

IoThreads::~IoThreads() {
  stop();
}

EventLoop& IoThreads::next() {
  if (std::ssize(loops_) < most_) {
    EventLoop& loop = *loops_.emplace_back(std::make_unique<EventLoop>(1));
    threads_.emplace_back([&loop] {
      const auto work = boost::asio::make_work_guard(loop);
      loop.run();
    });
    ::pthread_setname_np(threads_.back().native_handle(), name_.c_str());
  }
  return *loops_[handed_out_++ % most_];
}

std::weak_ptr<const void> IoThreads::probe() {
  const auto answer = std::make_shared<bool>();
  for (const auto& loop : loops_) boost::asio::post(*loop, [answer] {});
  return answer;
}

void IoThreads::stop() {
  for (const auto& loop : loops_) loop->stop();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace spectrad
