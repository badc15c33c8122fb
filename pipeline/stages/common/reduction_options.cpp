#include "pipeline/stages/common/reduction_options.hpp"

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {

OptionTable reduction_options() {
  return {{.name = "frames",
           .type = {"a number of frames, all, or a duration such as 100ms, 10s or 1min",
                    value_type::number().schema},
           .help = "How many frames make one result; a duration is rounded to whole frames.",
           .is_required = true},
          {"align", value_type::choice({"none", "utc"}), "none",
           "With utc, results begin at the multiples of their duration since midnight UTC."}};
}

ReductionLength read_reduction_length(const Options& options) {
  const Setting frames = options.value("frames");
  const bool is_aligned = options.choice("align") == 1;
  if (lower_case(frames.text) == "all") return {all_frames, is_aligned};
  if (is_duration(frames)) return {as_duration(frames), is_aligned};
  if (frames.text.find_first_not_of("0123456789_+-.,eE") != std::string::npos)
    frames.expected(reduction_options().front().type.description);
  return {as_integer(frames, 1, limits::reduced_frames), is_aligned};
}

}  // namespace spectrad
