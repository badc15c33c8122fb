// Reads the stages that speak of frequencies and channels: `zoom`, `cross` and `detect`.
#pragma once

#include "pipeline/base/setting.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

stage::Power::Scaling read_scaling(const Keys& options);

Stage read_zoom(const Keys& options);
Stage read_cross(const Keys& options);
Stage read_detect(const Keys& options);

}  // namespace spectrad
