#include "config/product_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "config/output_settings.hpp"
#include "config/stage_settings.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_outputs = 16;

Count read_frame(const Setting& setting, std::vector<Count>& shape) {
  Count span = 1;
  for (const Setting& size : shape_sizes(setting)) {
    if (shape.emplace_back(as_integer(size, 1, limits::whole_frame_samples)) >
        limits::frame_samples / span) {
      setting.refuse(
          fmt::format("the frame is past the limit of {} samples", limits::frame_samples));
    }
    span *= shape.back();
  }
  return span;
}

Count as_overlap(const Setting& setting, Count span) {
  if (setting.kind == Setting::Kind::map) {
    return as_integer(Keys(setting, {"samples"}).require("samples"), 0, span - 1);
  }
  if (lower_case(setting.text) == "none") return 0;
  Setting number = setting;
  const bool percent = number.text.ends_with('%');
  if (percent) number.text.pop_back();
  const double value = as_number(number) / (percent ? 100 : 1);
  // The nudge keeps 0.29 of 100 from being 28.
  if (value >= 0 && value < 1) {
    return std::min(span - 1, static_cast<Count>(value * static_cast<double>(span) * (1 + 1e-12)));
  }
  if (percent || setting.text.find('.') != std::string::npos || value != std::floor(value) ||
      value < 0 || value >= static_cast<double>(span)) {
    setting.expected(
        fmt::format("less than a frame: as 50%, as 0.5, or as up to {} samples", span - 1));
  }
  return static_cast<Count>(value);
}

ProductPlanner planner_of(const std::string& stream, Chain chain, const Setting& stages) {
  return [stream, stages,
          chain = std::make_shared<const Chain>(std::move(chain))](const InputSignal& signal) {
    try {
      return plan_product(stream, signal, *chain);
    } catch (const StageRefusal& refusal) {
      const Setting& stage = stages.items()[refusal.stage];
      stage.refuse(
          fmt::format("stage {}, {}, {}", refusal.stage + 1, stage_name(stage), refusal.what()));
    }
  };
}

}  // namespace

bool may_fuse(const Keys& keys, bool by_default) {
  return keys.read("engine", as_choice, Words{"cufft", "auto"}).value_or(by_default ? 1 : 0) == 1;
}

ProductSettings read_product(const Setting& entry, const std::string& stream,
                             const InputSignal& signal, const InputReader& input,
                             const Kinds& kinds, bool fuses) {
  const std::filesystem::path& folder = input.folder();
  Chain chain{name_of(entry)};
  const Keys keys(entry, {"frame", "overlap", "precision", "stages", "outputs", "engine"});
  chain.may_fuse = may_fuse(keys, fuses);
  const Count span = read_frame(input.frame_of(keys), chain.frame);
  const Count overlap = chain.overlap = keys.read("overlap", as_overlap, span).value_or(0);
  if (keys.read("precision", as_choice, Words{"single", "double"}) == 1)
    chain.precision = Precision::dual;
  const Setting& stages = keys.require("stages");
  chain.stages = read_stages(stages, folder);

  ProductSettings product{.planner = planner_of(stream, std::move(chain), stages)};
  product.planned = product.planner(signal);
  if (const Setting* outputs = keys.find("outputs")) {
    if (outputs->items().size() > most_outputs) {
      outputs->refuse(fmt::format("a product can have at most {} outputs", most_outputs));
    }
    for (const Setting& output : outputs->items())
      product.outputs.push_back(read_output(output, product.planned.description, folder, kinds));
  }
  if ((overlap == 25 || overlap == 50 || overlap == 75) && span >= 256 &&
      keys.require("overlap").text == std::to_string(overlap)) {
    product.planned.warnings.push_back(
        fmt::format("an overlap of {0} is {0} samples; write {0}% for a share, or {{samples: {0}}} "
                    "if it is meant",
                    overlap));
  }
  return product;
}

}  // namespace spectrad
