#include "daemon/io/file/file_source.hpp"

#include <fmt/format.h>

#include <set>

#include "config/yaml.hpp"
#include "daemon/formats/file_list.hpp"
#include "daemon/formats/sample_file.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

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

Timestamp as_date(const Setting& setting) {
  const std::optional<Timestamp> time = Timestamp::parse(setting.text.substr(0, 10) + "T00:00:00Z");
  if (!time) setting.expected("a date such as 2026-12-25");
  return *time;
}

std::string layout_text(const SampleLayout& layout) {
  return fmt::format("{} of {}",
                     plural(layout.channels, layout.planar > 1 ? "planar channel" : "channel"),
                     layout.format.full_name());
}

Count numbers_in_a_sample(const SampleLayout& layout) {
  return layout.channels * (layout.format.complex ? 2 : 1);
}

// The user's format and channels may regroup a file's numbers, as when two channels become I and Q.
// They may not cut up other numbers than the file holds.
bool may_override(const SampleFile& file, const SampleLayout& stated, const SampleLayout& given) {
  if (given.bins != stated.bins && stated.bins > 1) return false;
  if (file.type_is_open && file.shape.empty()) return true;
  const bool same_numbers = given.format.scalar == stated.format.scalar &&
                            given.format.big_endian == stated.format.big_endian;
  if (!same_numbers &&
      !(file.type_is_open && given.format.sample_bits() == stated.format.sample_bits()))
    return false;
  if (file.shape.empty()) {
    return stated.channels == 1 || (given.planar == stated.planar &&
                                    numbers_in_a_sample(given) == numbers_in_a_sample(stated));
  }
  // With planar, the user says that an array's images are channels in turn.
  return given.format.complex == stated.format.complex &&
         (stated.channels == 1
              ? given.channels == 1 || given.planar > 1
              : given.channels == stated.channels && given.planar == stated.planar);
}

void compare_layouts(const SampleFile& file, const SampleLayout& given, const Setting& name,
                     std::vector<std::string>& warnings) {
  if (!file.layout || given == *file.layout) return;
  const std::string difference =
      fmt::format("{}: as {} it gives {}, and not {}", printable(name.text), file.kind,
                  layout_text(*file.layout), layout_text(given));
  if (!may_override(file, *file.layout, given))
    name.refuse(difference + "; leave out format, channels and planar");
  if (given.sample_bits() != file.layout->sample_bits() ||
      given.format.scalar != file.layout->format.scalar ||
      given.format.big_endian != file.layout->format.big_endian) {
    warnings.push_back(difference + "; it is read as you have set");
  }
}

// "sample_rate 250000 from its name, center_frequency 433.9M from --center-frequency"
std::string origins_of(const Keys& given, const SampleFile& file) {
  std::vector<std::string> parts;
  for (const std::string key : {"sample_rate", "center_frequency"}) {
    const auto own = file.keys.find(key);
    const std::string origin =
        file.origins.contains(key) ? file.origins.at(key) : fmt::format("its {} header", file.kind);
    if (const Setting* setting = given.find(key)) {
      parts.push_back(fmt::format("{} {} from {}", key, setting->text, setting->place));
      if (own != file.keys.end())
        parts.back() += fmt::format(" (in place of {} from {})", own->second, origin);
    } else if (own != file.keys.end()) {
      parts.push_back(fmt::format("{} {} from {}", key, own->second, origin));
    }
  }
  return printable(fmt::to_string(fmt::join(parts, ", ")));
}

// There is no warning if the user or the header gives all that the name could have.
void warn_of_ambiguous_name(const SampleFile& file, const Keys& all, const Setting& name,
                            std::vector<std::string>& warnings) {
  if (file.name_ambiguity.empty()) return;
  std::vector<std::string> missing;
  if (all.find("sample_rate") == nullptr) missing.emplace_back("sample_rate");
  if (all.find("center_frequency") == nullptr && as_format(all.require("format")).complex)
    missing.emplace_back("center_frequency");
  if (missing.empty()) return;
  warnings.push_back(fmt::format("{}: its name is ambiguous and is not used, since {}; give {}",
                                 printable(name.text), file.name_ambiguity,
                                 fmt::join(missing, " and ")));
}

// A product's frame, or else that of the files. `file` names the first of them, and `shape` and
// `frame_axes` are as its SampleFile has them. Refuses a frame that would cut across an array.
Setting frame_for_files(const Keys& product, const Setting& file, const std::vector<Count>& shape,
                        Count frame_axes) {
  const Setting* given = product.find("frame");
  if (shape.empty())
    return given != nullptr ? *given : Setting{"the default", "frame", Setting::Kind::text, "1024"};
  const std::string advice = "give the channels that it has, or iq, or a frame of its last axes";
  if (given == nullptr && frame_axes == 0) {
    file.refuse(fmt::format("{}: an array of {} can be read in several ways; {}",
                            printable(file.text), format_shape(shape), advice));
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

// The first file stands for all, which have to agree with it.
void adopt(const SampleFile& file, const Setting& name, const Keys& given, InputReader& reader) {
  for (const auto& [key, value] : file.keys) {
    if (given.find(key) != nullptr) continue;
    const std::string origin = file.origins.contains(key) ? ", from " + file.origins.at(key) : "";
    const std::string place = printable(name.text) + origin;
    reader.supply(value.starts_with('[') ? read_yaml_text(value, place, key)
                                         : Setting{place, key, Setting::Kind::text, value});
  }
  reader.frame_of = [name, shape = file.shape, axes = file.frame_axes](const Keys& product) {
    return frame_for_files(product, name, shape, axes);
  };
}

}  // namespace

FileSource read_file_source(const InputReader& reader, bool as_stored) {
  const Options input = reader.keys();
  FileSource source;
  for (const Setting& name : input.require("file").items())
    source.paths.push_back(as_path(name, reader.folder()));
  if (source.paths.empty()) input.require("file").expected("a file, or a list of them");
  source.repeat = input.flag("repeat");
  const Setting* skip = input.find("skip_bytes");
  const bool skips_nothing = skip != nullptr && skip->text == "0";
  // A zero or a calibration would make unsigned numbers into others than the user has named.
  const bool names_unsigned =
      input.read("format", as_format).value_or(SampleFormat{}).midpoint() != 0;
  source.options = {
      .iq = input.flag("iq"),
      .bare = input.flag("bare") || skips_nothing,
      .skip_bytes = skips_nothing ? 0 : input.read("skip_bytes", as_bytes).value_or(0),
      .capture = input.read("capture", as_integer, 0, most_bytes),
      .channels = input.read("channels", as_channel_count),
      .has_frequency = input.find("center_frequency") != nullptr,
      .as_stored = as_stored || input.read("counts", as_flag).value_or(false) || names_unsigned ||
                   input.find("levels") != nullptr,
      .flags_missing = input.read("when_missing", as_choice, Words{"gap", "flag"}) == 1,
      .sample_rate = input.read("sample_rate", as_rate),
      .format = input.read("format", as_format),
      .date = input.read("date", as_date),
      .sync_time = input.read("sync_time", as_timestamp)};
  return source;
}

InputConfig read_file_input(InputReader& reader, bool as_stored) {
  const FileSource source = read_file_source(reader, as_stored);
  const InputReader as_written = reader;  // `reader` also gets the keys that the files supply.
  const Options keys = as_written.keys();
  const std::span<const Setting> names = keys.require("file").items();
  std::optional<SampleFile> first;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const Setting& name = names[index];
    SampleFile file;
    try {
      file = open_sample_file(source.paths[index], source.options);
    } catch (const Refusal& refusal) {
      name.refuse(refusal.what());
    }
    if (!file.keys.contains("format") && keys.find("format") == nullptr) {
      name.refuse(
          fmt::format("the name {} does not tell its format; if it is bare samples with no header, "
                      "give {}, such as cu8, ci16_le or cf32_le",
                      in_quotes(name.text), name.place == "INPUT" ? "--format" : "format"));
    }
    reader.warnings.insert(reader.warnings.end(), file.warnings.begin(), file.warnings.end());
    if (!first) adopt(first.emplace(file), name, keys, reader);
    refuse_differences(keys, name, file, *first);
    const Options all = reader.keys();
    warn_of_ambiguous_name(file, all, name, reader.warnings);
    compare_layouts(file, read_layout(all, as_format(all.require("format"))), name,
                    reader.warnings);
  }
  InputConfig input = reader.read_shared_keys();
  input.source = std::make_shared<FileSource>(source);
  input.signal.observation = first.value().observation;
  if (const std::string origins = origins_of(keys, first.value()); !origins.empty())
    input.origins = fmt::format("{}: {}", printable(names.front().text), origins);
  return input;
}

Playlist FileSource::open_files() const {
  return {.recordings = list_segments(paths, options),
          .repeat = repeat,
          .keeps_own_time = keeps_own_time};
}

std::unique_ptr<Input> FileSource::open(const InputContext& context) const {
  return play(context.stream, context.config, context.ring, open_files());
}

std::vector<std::filesystem::path> FileSource::pipes() const {
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& path : paths) {
    if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) found.push_back(path);
  }
  return found;
}

InputKind file_input_kind() {
  using namespace value_type;
  const OptionTable options{
      {"file", list_of(path(), "a file, or a list of them"), "",
       "The recordings to play, or a named pipe.", true},
      realtime_option(),
      {"repeat", flag(), "false", "Plays the files again and again, as new segments."},
      {"iq", flag(), "false", "Takes pairs of real channels as I and Q."},
      {"bare", flag(), "false",
       "Takes every byte as part of a sample, even of what looks like a header."},
      {"skip_bytes", size(), "", "The length of a header, after which the file is bare samples."},
      {"capture", integer(0, most_bytes), "",
       "The one capture to play, counted from 0: of SigMF, or a stream and tuning of VITA 49."},
      {"sync_time", text(), "", "For SPEAD packets, the time of timestamp 0."},
      {"date", text(), "",
       "A day within 500 of a Mark 5B recording, whose headers have only three digits of it."}};
  return {options + spectra_options(),
          [](InputReader& reader) { return read_file_input(reader, false); }};
}

}  // namespace spectrad
