#include "pipeline/graph/recipe.hpp"

#include <functional>
#include <numeric>

namespace spectrad {

Count Form::elements() const {
  return std::accumulate(shape.begin(), shape.end(), Count{1}, std::multiplies{});
}

void Form::take(const Step& step) {
  using Kind = Operation::Kind;
  if (const auto* apply = std::get_if<step::Apply>(&step)) {
    const Kind kind = apply->operation.kind;
    const bool gives_real =
        kind == Kind::real_part || kind == Kind::magnitude || kind == Kind::power;
    complex = !gives_real && (complex || apply->operation.table.complex);
  } else if (const auto* kernel = std::get_if<step::Kernel>(&step)) {
    complex = kernel->code->complex_output;
  } else if (const auto* cross = std::get_if<step::Cross>(&step)) {
    complex = cross->pairs.front().kind == Pair::Kind::product;
  } else if (const auto* slice = std::get_if<step::Slice>(&step)) {
    shape[slice->axis] = slice->kept.count;
  } else if (const auto* reshape = std::get_if<step::Reshape>(&step)) {
    shape = reshape->shape;
  } else if (const auto* transform = std::get_if<step::Transform>(&step)) {
    Count& last = shape[transform->axes.back()];
    if (transform->real) last = last / 2 + 1;
    complex = true;
  }
}

}  // namespace spectrad
