#include "pipeline/graph/stage_order.hpp"

#include <algorithm>

namespace spectrad {
namespace {

template <class... Kinds>
bool is(const Stage& stage) {
  return (std::holds_alternative<Kinds>(stage) || ...);
}

}  // namespace

std::optional<std::string> why_misplaced(std::span<const Stage> stages, std::size_t index) {
  const Stage& stage = stages[index];
  const bool is_last = index + 1 == stages.size();
  if (is<stage::Zoom>(stage) && index > 0) return "has to come first";
  if (is<stage::Polyphase>(stage) && (index > (is<stage::Zoom>(stages.front()) ? 1 : 0) ||
                                      is_last || !is<stage::Fft>(stages[index + 1]))) {
    return "has to come first, in the place of window, with fft right after it; only zoom can be "
           "before it";
  }
  if (is<stage::Cross>(stage) && std::ranges::any_of(stages.first(index), is<stage::Cross>))
    return "is the second, and a chain can have only one";
  if (is<stage::Detect>(stage) && !is_last) return "has to come last";
  return std::nullopt;
}

bool leaves_plain_noise(std::span<const Stage> stages) {
  auto stage = std::ranges::find_if_not(
      stages, is<stage::Zoom, stage::Polyphase, stage::Window, stage::Detrend>);
  if (stage == stages.end() || !is<stage::Fft>(*stage)) return false;
  bool are_powers = false;
  for (++stage; stage != stages.end(); ++stage) {
    if (const auto* reduce = std::get_if<stage::Reduce>(&*stage)) {
      if (reduce->reduction != Reduction::average || !are_powers) return false;
    } else if (const auto* table = std::get_if<stage::Table>(&*stage)) {
      if (table->kind != Operation::Kind::multiply) return false;
    } else if (is<stage::Power, stage::Decibels>(*stage)) {
      are_powers = is<stage::Power>(*stage);
    } else if (!is<stage::Magnitude, stage::Shift, stage::Slice, stage::Detect>(*stage)) {
      return false;
    }
  }
  return true;
}

}  // namespace spectrad
