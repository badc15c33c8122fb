#include "pipeline/graph/recipe.hpp"

#include <utility>

namespace spectrad {
namespace {

void map_channels(Form& form, ChannelMap map) {
  form.groups = std::gcd(form.groups, form.channels / map.inputs);
  form.channels = form.channels / map.inputs * map.outputs;
}

}  // namespace

Form form_after(Form form, const Step& step) {
  const Count hop = std::exchange(form.hop, 0);
  const auto apply = [&form](const step::Apply& each) {
    using Kind = Operation::Kind;
    const Kind kind = each.operation.kind;
    const bool gives_real =
        kind == Kind::real_part || kind == Kind::magnitude || kind == Kind::power;
    form.complex = !gives_real && (form.complex || each.operation.table.complex);
  };
  std::visit(
      Overloaded{apply, [](const step::Detrend& /*unused*/) {}, [](const step::Roll& /*unused*/) {},
                 [&](const UserKernel& kernel) { form.complex = kernel.complex_output; },
                 [&](const step::Slice& slice) { form.shape[slice.axis] = slice.kept.count; },
                 [&](const step::Pairs& pairs) {
                   form.complex = pairs.complex;
                   map_channels(form, pairs.channels);
                 },
                 [&](const step::Reshape& reshape) {
                   form.shape = reshape.shape;
                   map_channels(form, reshape.channels);
                 },
                 [&](const step::Transform& transform) {
                   Count& last = form.shape[transform.axes.back()];
                   if (transform.real) last = last / 2 + 1;
                   form.complex = true;
                 },
                 [&](const Routine& routine) {
                   form.shape = routine.shape;
                   form.complex = routine.complex;
                   if (routine.filter.step > 0) form.hop = hop / routine.filter.step;
                   map_channels(form, routine.channels);
                 }},
      step);
  return form;
}

step::Apply weigh(int axis, Values weights) {
  step::Apply apply{{.kind = Operation::Kind::multiply}, {std::move(weights)}};
  apply.operation.table.strides[axis] = 1;
  return apply;
}

step::Apply scale_by(double factor) {
  return {{.kind = Operation::Kind::scale, .factor = factor}};
}

Form Recipe::output() const {
  return std::accumulate(steps.begin(), steps.end(), input, form_after);
}

}  // namespace spectrad
