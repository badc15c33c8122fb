#include "pipeline/graph/slabs.hpp"

#include <fmt/core.h>

#include "pipeline/graph/program_builder.hpp"

namespace spectrad {
namespace {

// Sorts steps into rounds, so that none needs the whole of the axis along which its round is cut.
class Sorter {
 public:
  // The first round is cut along `first_axis`.
  Sorter(const Recipe& recipe, int first_axis) : form_(recipe.input), first_axis_(first_axis) {
    for (const Step& step : recipe.steps) {
      std::visit(*this, step);
      form_ = form_after(form_, step);
    }
  }

  // The mean is surveyed from what a round reads, so nothing can come before it there.
  void operator()(const step::Detrend& detrend) {
    if (!rounds.back().empty()) rounds.emplace_back();
    rounds.back().emplace_back(detrend);
  }

  void operator()(const step::Roll& roll) { add_view(roll, roll.axis, true); }
  void operator()(const step::Slice& slice) {
    add_view(slice, slice.axis, slice.kept.end() <= form_.shape[slice.axis]);
  }

  void operator()(step::Transform transform) {
    // The axis that is halved has to go first, while the values are real.
    if (transform.real && transform.axes.back() == cut_axis()) rounds.emplace_back();
    const int left_over = cut_axis();
    const bool has_left_over = std::erase(transform.axes, left_over) > 0;
    if (!transform.axes.empty()) rounds.back().emplace_back(transform);
    if (has_left_over) rounds.push_back({step::Transform{{left_over}, false, transform.inverse}});
  }

  template <class Elementwise>
  void operator()(const Elementwise& step) {
    rounds.back().emplace_back(step);
  }

  std::vector<std::vector<Step>> rounds{1};

 private:
  int cut_axis() const { return rounds.size() % 2 == 1 ? first_axis_ : 1 - first_axis_; }

  // The round before had the axis whole. If nothing since depends on positions along it, doing the
  // step there saves a round. Padding is better not carried from one round to the next.
  void add_view(const Step& view, int axis, bool may_go_back) {
    const auto depends = [axis](const Step& step) {
      const auto* apply = std::get_if<step::Apply>(&step);
      return std::holds_alternative<UserKernel>(step) ||
             std::holds_alternative<step::Detrend>(step) ||
             (apply != nullptr && apply->operation.table.strides[axis] != 0);
    };
    if (axis != cut_axis()) {
      rounds.back().push_back(view);
    } else if (may_go_back && rounds.size() > 1 && std::ranges::none_of(rounds.back(), depends)) {
      rounds[rounds.size() - 2].push_back(view);
    } else {
      rounds.push_back({view});
    }
  }

  Form form_;
  int first_axis_;
};

Program program_for(Recipe recipe, int axis, Count thickness) {
  recipe.input.shape[axis] = thickness;
  return build_program(recipe, {axis});
}

// Appends rounds to a product, each of which reads what the last has written.
class RoundPlanner {
 public:
  RoundPlanner(ProductPlan& product, const SampleLayout& layout, Count slab_bytes)
      : product_(product),
        channels_(layout.channels),
        slab_bytes_(slab_bytes),
        element_bits_(layout.has_long_runs() ? layout.format.sample_bits() : layout.sample_bits()) {
  }

  void add_rounds(const Recipe& whole, bool folds) {
    const Sorter sorter(whole, axis_);
    Form form = whole.input;
    for (const std::vector<Step>& steps : sorter.rounds) {
      const Recipe recipe{form, steps};
      add_round(recipe, folds && &steps == &sorter.rounds.back());
      form = recipe.output();
    }
  }

 private:
  void add_round(const Recipe& recipe, bool folds) {
    const Form output = recipe.output();
    const Count real = real_bytes(product_.precision);
    const Count element_bytes = (folds ? Count{sizeof(double)} : real) * (output.complex ? 2 : 1);
    Round round{.role = folds ? Round::Role::folds : Round::Role::plain,
                .source = std::ssize(product_.rounds) - 1,
                .axis = axis_,
                .planes = recipe.input.shape[axis_],
                .across = output.shape[1 - axis_]};
    round.cell_bytes = output.elements() / (round.planes * round.across) * element_bytes;
    const Count plane_input = bytes_of_items(recipe.input.elements() / round.planes, element_bits_);
    const Count plane_bytes = std::max({plane_input, round.across * round.cell_bytes,
                                        working_reals(program_for(recipe, axis_, 1)) * real});
    const Count slabs = divide_up(round.planes, std::max<Count>(1, slab_bytes_ / plane_bytes));
    if (slabs * channels_ > limits::slabs) {
      throw Refusal(fmt::format(
          "a frame would be cut into {} slabs, and the limit is {}; raise device_memory",
          slabs * channels_, limits::slabs));
    }
    round.thickness = divide_up(round.planes, slabs);
    round.input_bytes = round.thickness * plane_input;
    if (!recipe.steps.empty() && std::holds_alternative<step::Detrend>(recipe.steps.front())) {
      Round& survey = product_.rounds.emplace_back(round);
      survey.role = Round::Role::survey;
      survey.program = program_for({recipe.input, {step::Detrend{}}}, axis_, round.thickness);
    }
    round.program = program_for(recipe, axis_, round.thickness);
    product_.rounds.push_back(std::move(round));
    element_bits_ = 8 * element_bytes;
    axis_ = 1 - axis_;
  }

  ProductPlan& product_;
  Count channels_;
  Count slab_bytes_;
  Count element_bits_;  // Of what the next round reads.
  int axis_ = 0;
};

}  // namespace

void cut_into_slabs(ProductPlan& product, const SampleLayout& layout, Count slab_bytes) {
  RoundPlanner planner(product, layout, slab_bytes);
  planner.add_rounds(product.per_frame, product.reduces());
  if (product.reduces()) planner.add_rounds(product.per_result, false);
}

}  // namespace spectrad
