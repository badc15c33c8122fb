#include "pipeline/graph/program.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace spectrad {

Count Transform::points() const {
  return std::accumulate(sizes.begin(), sizes.end(), Count{1}, std::multiplies{});
}

Count Transform::bins() const {
  return real ? points() / sizes.back() * (sizes.back() / 2 + 1) : points();
}

bool Pass::operator==(const Pass& other) const {
  const auto same = [](const auto& one, const auto& another) {
    return one && another ? *one == *another : one == another;
  };
  return sweep == other.sweep && pairs == other.pairs && transform == other.transform &&
         same(kernel, other.kernel) && std::ranges::equal(tables, other.tables, same);
}

Count working_reals(const Program& program) {
  Count reals = 0;
  for (const Pass& pass : program)
    reals = std::max({reals, pass.sweep.reals(), pass.output_reals()});
  return reals;
}

bool crosses(const Program& program) {
  return std::ranges::any_of(program, [](const Pass& pass) { return pass.sweep.crosses; });
}

Count channels_after(const Program& program, Count channels) {
  for (const Pass& pass : program) {
    if (pass.sweep.crosses) return std::ssize(pass.pairs);
  }
  return channels;
}

}  // namespace spectrad
