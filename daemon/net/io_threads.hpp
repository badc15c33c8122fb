// Threads that each run one event loop. What lives on a loop is touched by its thread alone, so
// it needs no lock.
//
// Handlers hold plain pointers to inputs and outputs. So those are destroyed after `stop`, or once
// they have closed and a probe that was sent since has been answered.
#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace boost::asio {
class io_context;
}

namespace spectrad {

using EventLoop = boost::asio::io_context;

class IoThreads {
 public:
  IoThreads(std::string name, Count most);
  ~IoThreads();

  // A new loop until there are `most`, and then each in turn.
  EventLoop& next();
  Count most() const { return most_; }
  void stop();

  // It expires when every loop has run all that was waiting there.
  std::weak_ptr<const void> probe();

 private:
  std::string name_;
  Count most_;
  Count handed_out_ = 0;
  std::vector<std::unique_ptr<EventLoop>> loops_;
  std::vector<std::thread> threads_;
};

}  // namespace spectrad
