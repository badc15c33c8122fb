#include "config/stage_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/band_settings.hpp"
#include "config/kernel_settings.hpp"
#include "config/npy_table.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

stage::Axes read_axes(const Keys& options) {
  const Setting* list = options.find("axes");
  if (list == nullptr) return {};
  if (list->items().empty()) list->expected("one axis or more");
  stage::Axes axes;
  for (const Setting& axis : list->items()) {
    if (std::abs(as_number(axis)) > 100)
      axis.expected("an axis, counted from 0 (the size is the product's frame)");
    axes.push_back(as_integer(axis, -100, 100));
  }
  return axes;
}

WindowShape read_window_shape(const Setting& name, const Keys& options) {
  WindowShape shape{static_cast<WindowKind>(as_choice(
      name, {"boxcar", "hann", "hamming", "blackman", "blackmanharris", "flattop", "kaiser"}))};
  const Setting* beta = options.find("beta");
  if (shape.kind != WindowKind::kaiser) {
    if (beta != nullptr) beta->refuse("beta is only for the kaiser window");
  } else if (beta == nullptr) {
    name.refuse("the kaiser window needs its beta: write window: {name: kaiser, beta: 8.6}");
  } else {
    shape.beta = as_number(*beta);
    if (shape.beta < 0 || shape.beta > largest_kaiser_beta) {
      beta->expected(fmt::format("from 0 to {}", largest_kaiser_beta));
    }
  }
  return shape;
}

Stage read_window(const Keys& options) {
  return stage::Window{read_window_shape(options.require("name"), options), read_axes(options)};
}

Stage read_polyphase(const Keys& options) {
  stage::Polyphase polyphase;
  polyphase.taps = options.read("taps", as_integer, 1, limits::taps).value_or(polyphase.taps);
  if (const Setting* window = options.find("window");
      window != nullptr && window->kind == Setting::Kind::map) {
    const Keys shape(*window, {"name", "beta"});
    polyphase.window = read_window_shape(shape.require("name"), shape);
  } else if (window != nullptr) {
    polyphase.window = read_window_shape(*window, options);
  }
  polyphase.baseband = options.read("baseband", as_flag).value_or(false);
  return polyphase;
}

Stage read_fft(const Keys& options) {
  return stage::Fft{read_axes(options), options.read("full", as_flag).value_or(false)};
}

Stage read_ifft(const Keys& options) {
  stage::Ifft ifft{read_axes(options)};
  if (const Setting* real = options.find("real")) {
    if (real->text.find_first_of("0123456789") != std::string::npos) {
      ifft.length = as_integer(*real, 1, limits::whole_frame_samples);
    }
    ifft.real = ifft.length || as_flag(*real);
  }
  return ifft;
}

Stage read_reshape(const Keys& options) {
  const Setting& sizes = options.require("shape");
  stage::Reshape reshape;
  for (const Setting& size : shape_sizes(sizes))
    reshape.shape.push_back(as_integer(size, -1, limits::whole_frame_samples));
  if (std::ranges::count(reshape.shape, 0) > 0 || std::ranges::count(reshape.shape, -1) > 1) {
    sizes.refuse("a shape has sizes from 1 up, and perhaps one -1 for what is left");
  }
  return reshape;
}

template <Operation::Kind kind>
Stage read_table(const Keys& options, const std::filesystem::path& folder) {
  const Setting& file = options.require("file");
  if (file.kind != Setting::Kind::text ||
      file.text.find_first_not_of("0123456789+-.eE") == std::string::npos) {
    file.expected("a .npy file (for plain numbers there is the kernel stage)");
  }
  const std::filesystem::path path = as_path(file, folder);
  try {
    stage::Table table = read_npy_table(path);
    table.kind = kind;
    return table;
  } catch (const Refusal& refusal) {
    file.refuse(fmt::format("cannot use {}: {}", path.string(), refusal.what()));
  }
}

Stage read_shift(const Keys& options) {
  return stage::Shift{read_axes(options), options.read("inverse", as_flag).value_or(false)};
}

Stage read_power(const Keys& options) {
  return stage::Power{read_scaling(options)};
}

template <Reduction reduction>
Stage read_reduction(const Keys& options) {
  const Setting& frames = options.require("frames");
  if (lower_case(frames.text) == "all") return stage::Reduce{reduction, all_frames};
  if (is_duration(frames)) return stage::Reduce{reduction, as_duration(frames)};
  if (frames.text.find_first_not_of("0123456789_+-.,eE") != std::string::npos) {
    frames.expected("a number of frames, all, or a duration such as 100ms, 10s or 1min");
  }
  return stage::Reduce{reduction, as_integer(frames, 1, limits::reduced_frames)};
}

stage::Slice::Bounds as_bounds(const Setting& pair) {
  if (pair.kind != Setting::Kind::list || pair.children.size() != 2) {
    pair.expected("a start and a stop for each axis, such as [[100, 200]]");
  }
  const auto bound = [](const Setting& setting) -> std::optional<Count> {
    if (setting.kind == Setting::Kind::empty) return std::nullopt;
    return as_integer(setting, -(Count{1} << 40), Count{1} << 40);
  };
  return {bound(pair.children[0]), bound(pair.children[1])};
}

Stage read_slice(const Keys& options) {
  const Setting& ranges = options.require("ranges");
  if (ranges.children.empty() || ranges.children.front().kind != Setting::Kind::list) {
    return stage::Slice{{as_bounds(ranges)}};
  }
  stage::Slice slice;
  for (const Setting& pair : ranges.items()) slice.bounds.push_back(as_bounds(pair));
  return slice;
}

Stage read_decibels(const Keys& options) {
  return stage::Decibels{options.read("reference", as_positive).value_or(1)};
}

template <class Plain>
Stage read_plain(const Keys& /*options*/) {
  return Plain{};
}

struct StageKind {
  std::string_view name;
  Words options;  // `name: value` sets the first.
  Stage (*read)(const Keys& options, const std::filesystem::path& folder);
};

template <Stage (*read)(const Keys&)>
Stage fileless(const Keys& options, const std::filesystem::path& /*folder*/) {
  return read(options);
}

const std::vector<StageKind>& stage_kinds() {
  static const std::vector<StageKind> kinds{
      {"window", {"name", "beta", "axes"}, fileless<read_window>},
      {"polyphase", {"taps", "window", "baseband"}, fileless<read_polyphase>},
      {"detrend", {}, fileless<read_plain<stage::Detrend>>},
      {"fft", {"axes", "full"}, fileless<read_fft>},
      {"ifft", {"axes", "real"}, fileless<read_ifft>},
      {"reshape", {"shape"}, fileless<read_reshape>},
      {"multiply", {"file"}, read_table<Operation::Kind::multiply>},
      {"subtract", {"file"}, read_table<Operation::Kind::subtract>},
      {"kernel", {"code", "file", "params", "output", "unit"}, read_kernel},
      {"magnitude", {}, fileless<read_plain<stage::Magnitude>>},
      {"power", {"scaling"}, fileless<read_power>},
      {"average", {"frames"}, fileless<read_reduction<Reduction::average>>},
      {"max", {"frames"}, fileless<read_reduction<Reduction::max>>},
      {"min", {"frames"}, fileless<read_reduction<Reduction::min>>},
      {"kurtosis", {"frames"}, fileless<read_reduction<Reduction::kurtosis>>},
      {"shift", {"axes", "inverse"}, fileless<read_shift>},
      {"slice", {"ranges"}, fileless<read_slice>},
      {"db", {"reference"}, fileless<read_decibels>},
      {"zoom", {"frequency", "decimate"}, fileless<read_zoom>},
      {"cross", {"pairs", "scaling"}, fileless<read_cross>},
      {"detect",
       {"false_alarm", "above", "bands", "min_duration", "reference", "noise"},
       fileless<read_detect>},
  };
  return kinds;
}

const StageKind* find_kind(std::string_view name) {
  const auto found = std::ranges::find(stage_kinds(), lower_case(name), &StageKind::name);
  return found != stage_kinds().end() ? &*found : nullptr;
}

// `name` stands where a stage should, after `previous`.
[[noreturn]] void refuse_unknown(const Setting& where, const std::string& name,
                                 const StageKind* previous) {
  if (previous != nullptr && std::ranges::count(previous->options, name) > 0) {
    const std::string_view first = previous->options.front();
    where.refuse(fmt::format("\"{0}\" is an option of {1}, not a stage; write {1}: {{{2}{0}: ...}}",
                             name, previous->name,
                             first == name ? "" : fmt::format("{}: ..., ", first)));
  }
  if (previous != nullptr && previous->name == "kernel" && name.find(')') != std::string::npos) {
    where.refuse("a kernel that has a comma needs quotes around it");
  }
  Words names;
  for (const StageKind& kind : stage_kinds()) names.push_back(kind.name);
  where.refuse(fmt::format("unknown stage {}{}", in_quotes(name), suggest(name, names)));
}

Stage read_stage(const Setting& item, const StageKind& kind, const std::filesystem::path& folder) {
  const std::string name(kind.name);
  Setting options = item.kind == Setting::Kind::map ? item.children.front() : Setting{item.place};
  options.key = name;
  if (options.kind == Setting::Kind::empty) return kind.read(Keys(options, kind.options), folder);
  if (kind.options.empty()) {
    if (options.kind == Setting::Kind::map && options.children.empty())
      return kind.read(Keys(options, {}), folder);
    options.refuse(fmt::format("{0} takes no options; write plain \"{0}\"", name));
  }
  if (options.kind != Setting::Kind::map) {
    Setting value = std::exchange(options, {item.place, name, Setting::Kind::map});
    value.written_key = std::exchange(value.key, kind.options.front());
    options.children.push_back(std::move(value));
  }
  return kind.read(Keys(options, kind.options), folder);
}

}  // namespace

std::string stage_name(const Setting& item) {
  return item.kind == Setting::Kind::map ? item.children.front().key : item.text;
}

std::vector<Stage> read_stages(const Setting& list, const std::filesystem::path& folder) {
  if (list.kind != Setting::Kind::list) list.expected("a list such as [window: hann, fft, power]");
  if (list.children.size() > limits::stages) {
    list.refuse(fmt::format("a chain can have at most {} stages", limits::stages));
  }
  std::vector<Stage> stages;
  const StageKind* previous = nullptr;
  for (const Setting& item : list.children) {
    if (item.kind != Setting::Kind::text &&
        (item.kind != Setting::Kind::map || item.children.empty())) {
      item.expected("names, alone or with a value, such as fft or window: hann");
    }
    const StageKind* kind = find_kind(stage_name(item));
    if (kind == nullptr) refuse_unknown(item, stage_name(item), previous);
    if (item.children.size() > 1) {
      const Setting& second = item.children[1];
      if (find_kind(second.key) == nullptr) refuse_unknown(second, second.key, kind);
      second.refuse(
          fmt::format("{} is a stage of its own, and needs its own place in the list", second.key));
    }
    stages.push_back(read_stage(item, *kind, folder));
    previous = kind;
  }
  return stages;
}

}  // namespace spectrad
