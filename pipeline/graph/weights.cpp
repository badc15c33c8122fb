#include "pipeline/graph/weights.hpp"

#include <cmath>

#include "pipeline/graph/primitives.hpp"

namespace spectrad {
namespace {

// Each kind of step has a rule here. Where a step mixes values, their weights are averaged.
class WeightRules {
 public:
  explicit WeightRules(Recipe& weights) : steps_(weights.steps), form_(weights.output()) {}

  void operator()(const step::Detrend& /*unused*/) {}
  void operator()(const step::Apply& /*unused*/) {}
  void operator()(const UserKernel& /*unused*/) {}
  void operator()(const step::Roll& roll) { add(roll); }
  void operator()(const step::Slice& slice) { add(slice); }
  void operator()(const step::Reshape& reshape) { add(reshape); }

  void operator()(const step::Transform& transform) {
    const std::vector<Count> shape = form_after(form_, transform).shape;
    for (const int axis : transform.axes) spread_mean(axis, shape[axis]);
  }

  void operator()(const step::Pairs& pairs) {
    const auto [inputs, outputs] = pairs.channels;
    std::vector<double> rows;
    for (Count pair = 0; pair < outputs; ++pair)
      rows.insert(rows.end(),
                  {(*pairs.pairs.values)[3 * pair], (*pairs.pairs.values)[3 * pair + 1]});
    add(gather_rows(grid(), {inputs, 2 * outputs}, form_.shape, form_.elements(), std::move(rows)));
    add(sum_along(grid(), 0, 2, true));
  }

  void operator()(Routine routine) {
    routine.complex = false;
    if (routine.name == "gather_rows") return add(std::move(routine));
    if (routine.name == "matrix_product") return add_shares_of(routine);
    if (!routine.mean_arguments.empty()) {
      routine.arguments = routine.mean_arguments;
      return add(std::move(routine));
    }
    // A stage's own routine is taken to keep its values apart, unless it changes their number.
    if (routine.shape == form_.shape && routine.channels == ChannelMap{}) return;
    add(step::Reshape{{routine.channels.inputs * form_.elements()}, {routine.channels.inputs, 1}});
    spread_mean(0, routine.channels.outputs * Form{routine.shape}.elements());
    add(step::Reshape{routine.shape, {1, routine.channels.outputs}});
  }

 private:
  Grid grid() const { return {{form_.channels}, form_.shape}; }

  void add(Step step) {
    form_ = form_after(std::move(form_), step);
    steps_.push_back(std::move(step));
  }

  // The padding of a slice repeats the one value that the axis has left.
  void spread_mean(int axis, Count size) {
    add(sum_along(grid(), 1 + axis, form_.shape[axis], true));
    add(step::Slice{axis, {0, size}});
  }

  // A channel counts by the size of its number in the matrix, so one that is switched off does not.
  void add_shares_of(const Routine& product) {
    const auto [bins, parts] = unpack<MatrixProduct>(product.arguments);
    const auto [inputs, outputs] = product.channels;
    const std::vector<double>& numbers = *product.tables.front().values;
    std::vector<double> shares(outputs * inputs * bins);
    std::vector<double> totals(outputs * bins);
    const auto total_of = [&, inputs = inputs, bins = bins](Count index) -> double& {
      return totals[index / (inputs * bins) * bins + index % bins];
    };
    for (Count index = 0; index < std::ssize(shares); ++index) {
      shares[index] = std::hypot(numbers[index * parts], parts == 2 ? numbers[2 * index + 1] : 0);
      total_of(index) += shares[index];
    }
    for (Count index = 0; index < std::ssize(shares); ++index) {
      const double total = total_of(index);
      shares[index] = total > 0 ? shares[index] / total : 1 / static_cast<double>(inputs);
    }
    Routine mean = matrix_product(
        grid(), {.shape = {outputs, inputs, bins}, .table = {share(std::move(shares))}});
    mean.live_stage = product.live_stage;
    add(std::move(mean));
    add(substitute(form_, Substitution::whole_weight));
  }

  std::vector<Step>& steps_;
  Form form_;
};

Routine half_of_pairs(const Form& pairs, double which) {
  return gather_rows({{pairs.channels}, pairs.shape, pairs.complex}, {2, 1}, pairs.shape,
                     pairs.elements(), {which});
}

}  // namespace

bool leaves_out_missing(const Step& step) {
  const auto* routine = std::get_if<Routine>(&step);
  return routine != nullptr &&
         (!routine->mean_arguments.empty() || routine->name == "matrix_product");
}

void weights_after(const Step& step, Recipe& weights) {
  std::visit(WeightRules(weights), step);
}

Routine blank_missing(const Form& form, Count span, Count ring_channels) {
  return {.name = "blank_missing",
          .shape = form.shape,
          .complex = form.complex,
          .arguments = pack(BlankMissing{span, form.channels / ring_channels})};
}

Routine substitute(const Form& form, Substitution substitution) {
  return {.name = "substitute",
          .shape = form.shape,
          .complex = form.complex && substitution != Substitution::presence,
          .arguments = pack(substitution)};
}

Routine weigh_frames(const Form& form, Reduction reduction, bool has_recipe) {
  return {.name = "weigh_frames",
          .shape = form.shape,
          .complex = form.complex,
          .channels = {1, 2},
          .arguments = pack(Weighing{static_cast<Count>(reduction), has_recipe ? 1 : 0})};
}

Routine weighted_results(const Form& pairs, Reduction reduction) {
  return {.name = "weighted_results",
          .shape = pairs.shape,
          .complex = pairs.complex,
          .channels = {2, 1},
          .arguments = pack(Weighing{static_cast<Count>(reduction)}),
          .reads_any_source = true};
}

Routine values_of_pairs(const Form& pairs) {
  return half_of_pairs(pairs, 0);
}

Recipe weights_of_pairs(const Form& pairs) {
  Recipe recipe{pairs, {half_of_pairs(pairs, 1)}};
  if (pairs.complex) recipe.steps.emplace_back(step::Apply{{.kind = Operation::Kind::real_part}});
  return recipe;
}

Routine settle_weights(const Form& results, bool has_recipe) {
  return {.name = "settle_weights",
          .shape = results.shape,
          .complex = results.complex,
          .arguments = pack(Weighing{.has_recipe = has_recipe ? 1 : 0})};
}

}  // namespace spectrad
