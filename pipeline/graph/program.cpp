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

bool Pass::is_copy() const {
  if (routine || kernel || transforms() || sweep.detrend || sweep.crosses ||
      sweep.operation_count > 0 || sweep.complex_output != source.complex ||
      sweep.elements() != source.elements()) {
    return false;
  }
  Count stride = 1;
  for (int axis = sweep.rank; axis-- > 0; stride *= sweep.axes[axis].size) {
    const ViewAxis& view = sweep.axes[axis];
    if (view.start != 0 || view.size != view.period || view.stride != stride) return false;
  }
  return true;
}

Count written_reals(const Pass& pass, Count frames) {
  const Form& output = pass.output;
  if (output.hop > 0) return output.reals() + (frames - 1) * output.hop * (output.complex ? 2 : 1);
  return frames * std::max(output.reals(), pass.routine ? 0 : pass.sweep.reals());
}

Count working_reals(const Program& program) {
  Count reals = 0;
  for (const Pass& pass : program)
    reals = std::max(reals, written_reals(pass, 2) - written_reals(pass, 1));
  return reals;
}

}  // namespace spectrad
