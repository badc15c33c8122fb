#include "config/file_settings.hpp"

#include <fmt/format.h>

#include <set>

#include "config/input_settings.hpp"
#include "config/values.hpp"
#include "pipeline/plan/limits.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr Count most_bytes = Count{1} << 62;

void refuse_differences(const Keys& keys, const Setting& name, const SampleFile& one,
                        const SampleFile& first) {
  std::set<std::string> all;
  for (const SampleFile* file : {&one, &first}) {
    for (const auto& [key, value] : file->keys) all.insert(key);
  }
  for (const std::string& key : all) {
    const auto value = [&key](const SampleFile& file) {
      return file.keys.contains(key) ? file.keys.at(key) : "none";
    };
    if (keys.find(key) != nullptr || value(one) == value(first)) continue;
    name.refuse(
        fmt::format("the inputs differ in {}: {} has {}, and the first {}; take them one at a time",
                    key, printable(name.text), value(one), value(first)));
  }
  const auto frame = [](const SampleFile& file) {
    return format_shape(
        std::span(file.shape).last(file.frame_axes > 0 ? file.frame_axes : file.shape.size()));
  };
  if (frame(one) != frame(first)) {
    name.refuse(fmt::format("the inputs differ in shape: {} has {}, and the first {}",
                            printable(name.text), frame(one), frame(first)));
  }
}

// A frame is some of the last axes, perhaps flattened, or several of those or part of a row.
bool fits(const std::vector<Count>& frame, const std::vector<Count>& shape) {
  if (frame.size() > 1)
    return frame.size() <= shape.size() &&
           std::equal(frame.rbegin(), frame.rend() - 1, shape.rbegin()) &&
           shape[shape.size() - frame.size()] % frame.front() == 0;
  Count elements = 1;
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    if ((elements *= *size) == frame.front()) return true;
  }
  return shape.back() % frame.front() == 0;
}

FileSource read_file_source(const Keys& input, const std::filesystem::path& folder) {
  FileSource source;
  for (const Setting& name : input.require("file").items())
    source.paths.push_back(as_path(name, folder));
  if (source.paths.empty()) input.require("file").expected("a file, or a list of them");
  source.repeat = input.read("repeat", as_flag).value_or(false);
  const Setting* skip = input.find("skip_bytes");
  source.options = {
      .iq = input.read("iq", as_flag).value_or(false),
      .skip_bytes = skip != nullptr && skip->text == "0" ? 0 : input.read("skip_bytes", as_bytes),
      .capture = input.read("capture", as_integer, 0, most_bytes),
      .channels = input.read("channels", as_integer, 1, limits::channels),
      .has_frequency = input.find("center_frequency") != nullptr};
  return source;
}

}  // namespace

FileFacts consult_files(const Setting& input, const std::filesystem::path& folder) {
  FileFacts facts{input};
  const Keys keys = input_keys(input);
  if (source_of(keys).key != "file") return facts;
  const FileSource& source = facts.source.emplace(read_file_source(keys, folder));
  const std::span<const Setting> names = keys.require("file").items();
  std::optional<SampleFile> first;
  for (std::size_t index = 0; index < names.size(); ++index) {
    SampleFile file;
    try {
      file = open_sample_file(source.paths[index], source.options);
    } catch (const Refusal& refusal) {
      names[index].refuse(refusal.what());
    }
    if (!file.keys.contains("format") && keys.find("format") == nullptr) {
      names[index].refuse(fmt::format(
          "the name {} does not tell its format; give {}, such as cu8, ci16_le or cf32_le",
          in_quotes(names[index].text), names[index].place == "INPUT" ? "--format" : "format"));
    }
    facts.warnings.insert(facts.warnings.end(), file.warnings.begin(), file.warnings.end());
    if (!first) first = file;
    refuse_differences(keys, names[index], file, *first);
  }
  if (!first) return facts;
  for (const auto& [key, value] : first->keys) {
    if (keys.find(key) == nullptr)
      facts.input.children.push_back(
          {printable(names.front().text), key, Setting::Kind::text, value});
  }
  facts.shape = first->shape;
  facts.frame_axes = first->frame_axes;
  return facts;
}

Setting FileFacts::frame_of(const Keys& product) const {
  const Setting* given = product.find("frame");
  if (shape.empty() && given == nullptr && source)
    return {"the default", "frame", Setting::Kind::text, "1024"};
  if (shape.empty()) return product.require("frame");
  const Setting file = input_keys(input).require("file").items().front();
  const std::string advice = "give the channels that it has, or iq, or a frame of its last axes";
  if (given == nullptr && frame_axes == 0) {
    file.refuse(
        fmt::format("an array of {} can be read in several ways; {}", format_shape(shape), advice));
  }
  if (given == nullptr) {
    return {file.text, "frame", Setting::Kind::text,
            fmt::to_string(fmt::join(std::span(shape).last(frame_axes), "x"))};
  }
  std::vector<Count> frame;
  for (const Setting& size : shape_sizes(*given))
    frame.push_back(as_integer(size, 1, limits::whole_frame_samples));
  if (!fits(frame, shape)) {
    given->refuse(fmt::format("a frame of {} would cut across the rows of an array of {}; {}",
                              format_shape(frame), format_shape(shape), advice));
  }
  return *given;
}

}  // namespace spectrad
