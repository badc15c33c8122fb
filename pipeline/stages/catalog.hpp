// All the stages. The build writes this function from the list in CMakeLists.txt.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

const StageKinds& stage_kinds();

}  // namespace spectrad
