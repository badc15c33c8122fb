// Writes the source of a fused kernel: the constants of one product, and then the `.inc` files of
// this folder.
#pragma once

#include <string>

#include "pipeline/cuda/fused/shapes.hpp"

namespace spectrad {

std::string kernel_text(const Fusion& fusion, const KernelChoice& choice);

}  // namespace spectrad
