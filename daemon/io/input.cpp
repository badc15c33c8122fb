#include "daemon/io/input.hpp"

namespace spectrad {

std::string join_problems(const std::string& one, const std::string& other) {
  return one + (one.empty() || other.empty() ? "" : "; ") + other;
}

InputStatus Input::status() const {
  const std::scoped_lock lock(mutex_);
  return {status_.state, status_.detail,  activity_.last_arrival,
          activity_.lag, status_.problem, status_.tuning};
}

void Input::set_state(InputState state, std::string detail) {
  const std::scoped_lock lock(mutex_);
  status_.state = state;
  status_.detail = std::move(detail);
}

void Input::set_problem(std::string problem) {
  const std::scoped_lock lock(mutex_);
  status_.problem = std::move(problem);
}

void Input::ask_for_tuning(std::optional<Tuning> tuning) {
  const std::scoped_lock lock(mutex_);
  status_.tuning = tuning;
}

}  // namespace spectrad
