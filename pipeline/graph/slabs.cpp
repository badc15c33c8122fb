#include "pipeline/graph/slabs.hpp"

#include <fmt/core.h>

#include "pipeline/graph/program_builder.hpp"

namespace spectrad {
namespace {

// Sorts steps into rounds, so that none needs the whole of the axis along which its round is cut.
class Sorter {
 public:
  explicit Sorter(const Recipe& recipe) : form_(recipe.input) {
    for (const Step& step : recipe.steps) {
      std::visit(*this, step);
      form_ = form_after(form_, step);
    }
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
  int cut_axis() const { return rounds.size() % 2 == 1 ? 0 : 1; }

  // The round before had the axis whole. If nothing since depends on positions along it, doing the
  // step there saves a round. Padding is better not carried from one round to the next.
  void add_view(const Step& view, int axis, bool may_go_back) {
    const auto depends = [axis](const Step& step) {
      const auto* apply = std::get_if<step::Apply>(&step);
      return std::holds_alternative<UserKernel>(step) ||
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
};

Program program_for(Recipe recipe, int axis, Count thickness) {
  recipe.input.shape[axis] = thickness;
  return build_program(recipe, {axis});
}

}  // namespace

void cut_into_slabs(ProductPlan& product, const SampleLayout& layout, Count slab_bytes) {
  const Sorter sorter(product.per_frame);
  const Count real = real_bytes(product.precision);
  Form form = product.per_frame.input;
  Count element_bits = layout.has_long_runs() ? layout.format.sample_bits() : layout.sample_bits();
  for (const std::vector<Step>& steps : sorter.rounds) {
    const Recipe recipe{form, steps};
    Round round{.axis = static_cast<int>(product.rounds.size() % 2)};
    round.planes = form.shape[round.axis];
    const Count plane_input = bytes_of_items(form.elements() / round.planes, element_bits);
    const Count plane_bytes =
        std::max(plane_input, working_reals(program_for(recipe, round.axis, 1)) * real);
    const Count slabs = divide_up(round.planes, std::max<Count>(1, slab_bytes / plane_bytes));
    if (slabs * layout.channels > limits::slabs) {
      throw Refusal(fmt::format(
          "a frame would be cut into {} slabs, and the limit is {}; raise device_memory",
          slabs * layout.channels, limits::slabs));
    }
    round.thickness = divide_up(round.planes, slabs);
    round.program = program_for(recipe, round.axis, round.thickness);
    round.input_bytes = round.thickness * plane_input;

    form = recipe.output();
    const Count element_bytes = real * (form.complex ? 2 : 1);
    element_bits = 8 * element_bytes;
    round.across = form.shape[1 - round.axis];
    round.cell_bytes = form.elements() / (round.planes * round.across) * element_bytes;
    product.rounds.push_back(std::move(round));
  }
}

}  // namespace spectrad
