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

// With `from`, or in a stream of spectra, a frame is a number of results.
void read_stacking(const Keys& keys, Chain& chain) {
  const Setting* frame = keys.find("frame");
  if (frame != nullptr) {
    if (shape_sizes(*frame).size() != 1) frame->expected("one number, of the results to stack");
    read_frame(*frame, chain.frame);
  } else if (const Setting* overlap = keys.find("overlap")) {
    overlap->refuse("with from, an overlap needs a frame: the number of results to stack");
  }
}

Chain read_chain(const Setting& entry, const InputReader& input, bool fuses) {
  const Options keys(entry, product_options());
  Chain chain{name_of(entry), entry.place};
  chain.may_fuse = may_fuse(keys, fuses);
  if (const Setting* from = keys.find("from")) {
    if (from->kind != Setting::Kind::text) from->expected("the name of one product");
    chain.from = *from;
    read_stacking(keys, chain);
  } else if (input.keys().find("bins") != nullptr) {
    read_stacking(keys, chain);
  } else {
    read_frame(input.frame_of(keys), chain.frame);
  }
  chain.overlap = keys.read("overlap", as_overlap, Form{chain.frame}.elements()).value_or(0);
  if (keys.find("precision") != nullptr)
    chain.precision = keys.choice("precision") == 1 ? Precision::dual : Precision::single;
  chain.stages = read_stages(keys.require("stages"), input.folder());
  const Setting* outputs = keys.find("outputs");
  chain.has_outputs = outputs != nullptr && !outputs->items().empty();
  return chain;
}

void count_holds(StreamConfig& stream) {
  Count& held = stream.plan.input().held_samples;
  for (const ProductConfig& product : stream.products) {
    for (const OutputConfig& output : product.outputs)
      held = std::max(held, output.target->held_samples());
  }
}

void warn_of_overlap(const Setting& entry, const Chain& chain, std::vector<std::string>& warnings) {
  const Count overlap = chain.overlap;
  if ((overlap != 25 && overlap != 50 && overlap != 75) || Form{chain.frame}.elements() < 256 ||
      Options(entry, product_options()).require("overlap").text != std::to_string(overlap)) {
    return;
  }
  warnings.push_back(
      fmt::format("{1}: an overlap of {0} is {0} {2}; write {0}% for a share, or {{samples: {0}}} "
                  "if it is meant",
                  overlap, entry.place, chain.from ? "results" : "samples"));
}

}  // namespace

const OptionTable& product_options() {
  using namespace value_type;
  static const OptionTable table{
      {"frame",
       list_of(any_of({integer(1, limits::whole_frame_samples), text()}, ""), "a size or a shape"),
       "", "The samples in a frame, or its shape. With from, the number of results to stack."},
      {"overlap",
       any_of({number(), text(), named(number(), "")}, "a share, or a number of samples"), "none",
       "How much of a frame the next one reads again."},
      {"precision", choice({"single", "double"}), "", "The type of the values between the stages."},
      {"stages", defined("stages", "a list of stages"), "", "What is done to each frame.", true},
      {"outputs", list_of(defined("output", ""), "a list of outputs"), "", "Where the results go."},
      {"engine", choice({"cufft", "auto"}), "", "With cufft, it uses no fused kernels."},
      {"from", text(), "", "The product whose results it takes, in place of the samples."}};
  return table;
}

bool may_fuse(const Keys& keys, bool by_default) {
  return keys.read("engine", as_choice, Words{"cufft", "auto"}).value_or(by_default ? 1 : 0) == 1;
}

void read_products(std::span<const Setting> entries, const InputReader& input, const Kinds& kinds,
                   bool fuses, StreamConfig& stream) {
  for (const Setting& entry : entries)
    stream.graph.chains.push_back(read_chain(entry, input, fuses));
  if (input.fit_to_chains) input.fit_to_chains(stream);
  plan_products(stream);
  for (const Chain& chain : stream.graph.chains) {
    if (chain.frame.size() > 1) stream.input.frame_shapes.insert(chain.frame);
  }
  for (ProductConfig& product : stream.products) {
    const Setting* outputs = Options(entries[product.chain], product_options()).find("outputs");
    if (outputs == nullptr) continue;
    if (outputs->items().size() > most_outputs)
      outputs->refuse(fmt::format("a product can have at most {} outputs", most_outputs));
    for (const Setting& output : outputs->items()) {
      product.outputs.push_back(read_output(output, product.description, input.folder(), kinds));
      const std::string why = product.outputs.back().target->refusal_of(stream.input.signal);
      if (!why.empty()) output.refuse(why);
    }
  }
  count_holds(stream);
  for (std::size_t index = 0; index < entries.size(); ++index)
    warn_of_overlap(entries[index], stream.graph.chains[index], stream.warnings);
}

void plan_products(StreamConfig& stream) {
  stream.graph.input = stream.input.signal;
  PlannedStream planned = plan_stream(stream.graph);
  stream.plan = std::move(planned.plan);
  stream.warnings.clear();
  std::size_t placed = 0;
  for (std::size_t chain = 0; chain < planned.products.size(); ++chain) {
    PlannedProduct& made = planned.products[chain];
    for (const std::string& warning : made.remarks.warnings)
      stream.warnings.push_back(stream.graph.chains[chain].place + ": " + warning);
    if (!made.place) continue;
    if (placed == stream.products.size()) stream.products.emplace_back();
    ProductConfig& product = stream.products[placed++];
    stream.input.feeds_detector |= made.description.has_events;
    product = {std::move(made.description), std::move(made.remarks), std::move(product.outputs),
               *made.place, chain};
  }
  count_holds(stream);
}

}  // namespace spectrad
