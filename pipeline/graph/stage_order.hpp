// What follows from the order of a chain's stages alone.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "pipeline/graph/stage.hpp"

namespace spectrad {

// The message continues the stage's name.
std::optional<std::string> why_misplaced(std::span<const Stage> stages, std::size_t index);

// Whether noise leaves these stages as the powers of windowed frames, or as their average, in any
// unit. Only then is it known how often it passes a threshold.
bool leaves_plain_noise(std::span<const Stage> stages);

}  // namespace spectrad
