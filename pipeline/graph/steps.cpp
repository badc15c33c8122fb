#include "pipeline/graph/steps.hpp"

#include <algorithm>

namespace spectrad {

step::Apply weigh(int axis, std::vector<double> weights) {
  step::Apply apply{{.kind = Operation::Kind::multiply},
                    std::make_shared<const std::vector<double>>(std::move(weights))};
  apply.operation.table.strides[axis] = 1;
  return apply;
}

step::Apply mix_down(Count bins, const std::optional<Zoom>& zoom) {
  return {{.kind = Operation::Kind::mix_down,
           .table = {.strides = {1}},
           .mixer = {bins, bins * (zoom ? zoom->decimate : 1), zoom ? zoom->delay() : 0}}};
}

bool commutes_with_reductions(const Step& step) {
  const auto* apply = std::get_if<step::Apply>(&step);
  if (apply == nullptr) return std::holds_alternative<step::Roll>(step);
  const Operation& operation = apply->operation;
  if (operation.kind == Operation::Kind::scale) return operation.factor >= 0;
  return operation.kind == Operation::Kind::multiply && !operation.table.complex &&
         std::ranges::min(*apply->table) >= 0;
}

Range resolve(const stage::Slice::Bounds& bounds, Count size) {
  const auto place = [size](Count index) {
    return std::clamp<Count>(index < 0 ? index + size : index, 0, size);
  };
  const Count start = place(bounds.start.value_or(0));
  return {start, place(bounds.stop.value_or(size)) - start};
}

std::optional<std::vector<Count>> resolve(const stage::Reshape& reshape, Count elements) {
  std::vector<Count> shape = reshape.shape;
  Count left = elements;
  for (const Count size : shape) {
    if (size > 0) left = left % size == 0 ? left / size : 0;
  }
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = left;
  if (left == 0 || (open == shape.end() && left != 1)) return std::nullopt;
  return shape;
}

std::optional<step::Apply> broadcast(const stage::Table& table, const std::vector<Count>& whole) {
  step::Apply apply{{.kind = table.kind, .table = {.complex = table.complex}}, table.values};
  TableView& view = apply.operation.table;
  Count axis = std::ssize(whole);
  Count stride = 1;
  for (auto size = table.shape.rbegin(); size != table.shape.rend(); stride *= *size++) {
    --axis;
    if (*size == 1) continue;
    if (axis < 0 || *size != whole[axis]) return std::nullopt;
    (axis == 0 ? view.channel_stride : view.strides[axis - 1]) = stride;
  }
  return apply;
}

std::vector<double> mirror_weights(Count bins, Count length, double factor) {
  std::vector<double> weights(length);
  for (Count bin = 0; bin < std::min(bins, length / 2 + 1); ++bin) {
    weights[bin] = (bin != 0 && 2 * bin != length ? 2 : 1) * factor;
  }
  return weights;
}

}  // namespace spectrad
