// Takes a running service from one deployment to the next, once that is sure to work.
#pragma once

#include "daemon/service/deployment.hpp"
#include "daemon/service/health.hpp"

namespace spectrad {

// Throws Refusal if a stream has to empty its ring for the change, and cannot at present.
void check_transition(const Deployment& from, const Deployment& to, const Health& health);

class Transition {
 public:
  // Starts and revises the edges. The engine is told of the new streams after this.
  Transition(const Deployment& from, const Deployment& to, Engine& engine);

  // Does what has become possible. True when all that the next does without has closed.
  bool advance();

  // What has not been finished by now is given up.
  void hurry();

 private:
  struct Passage {
    const Deployment::Stream* from;
    const Deployment::Stream* to;  // Null if the stream is removed.
    bool input_is_ending = false;
    bool successor_waits = false;
    std::vector<Output*> flushing;
    std::vector<Output*> closing;
  };

  bool advance(Passage& passage);

  Engine& engine_;
  std::vector<Passage> passages_;
  const Instant began_ = Clock::now();
  bool hurried_ = false;
};

}  // namespace spectrad
