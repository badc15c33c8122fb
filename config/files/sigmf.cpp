// SigMF recordings, as a pair of files or in an archive.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "config/files/kinds.hpp"
#include "config/files/tar.hpp"
#include "pipeline/plan/limits.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr Count longest_description = 256 * MiB;
constexpr int deepest_description = 64;

// A recorder's clock and its sample clock can differ by this much with no sample missing.
constexpr double time_tolerance = 1e-6;

// Annotations can be many, and say nothing of how to read the samples.
Json parse(const StoredFile& file, Range bytes) try {
  if (bytes.count > longest_description)
    throw Refusal("its description is past the limit of " + format_bytes(longest_description));
  std::vector<std::set<std::string>> seen;
  return Json::parse(
      file.text(bytes), [&seen](int depth, Json::parse_event_t event, const Json& item) {
        if (depth > deepest_description)
          throw Refusal(
              fmt::format("its description is nested past the limit of {}", deepest_description));
        seen.resize(depth + 2);
        if (event == Json::parse_event_t::object_start) seen[depth + 1].clear();
        if (event != Json::parse_event_t::key) return true;
        if (!seen[depth].insert(item.get<std::string>()).second)
          throw Refusal(
              fmt::format("its description has {} twice", in_quotes(item.get<std::string>())));
        return depth != 1 || item != "annotations";
      });
} catch (const Json::exception& error) {
  const std::string_view what = error.what();
  throw Refusal("its description is not JSON in UTF-8:" +
                printable(what.substr(what.find(']') + 1, 200)));
}

// A key that is only spelt otherwise would be missed in silence.
const Json* find(const Json& object, const std::string& key) {
  if (!object.is_object())
    throw Refusal(
        fmt::format("its description has {} where {} should be", in_quotes(object.dump()), key));
  const auto letters = [](const std::string& text) {
    std::string plain = lower_case(text);
    std::erase_if(plain, [](char letter) { return letter < 'a' || letter > 'z'; });
    return plain.starts_with("core") ? plain.substr(4) : plain;
  };
  if (object.contains(key)) return &object[key];
  for (const auto& entry : object.items()) {
    if (letters(entry.key()) == letters(key))
      throw Refusal(fmt::format("its description has {}, which SigMF spells \"{}\"",
                                in_quotes(entry.key()), key));
  }
  return nullptr;
}

std::optional<double> number(const Json& object, const std::string& key) {
  const Json* value = find(object, key);
  if (value != nullptr && !value->is_number())
    throw Refusal(fmt::format("its {} must be a number, not {}", key,
                              printable(value->dump().substr(0, 60))));
  return value != nullptr ? std::optional(value->get<double>()) : std::nullopt;
}

std::optional<Count> whole(const Json& object, const std::string& key) {
  const std::optional<double> value = number(object, key);
  if (value && (*value < 0 || *value != std::floor(*value) || *value > 0x1p62))
    throw Refusal(fmt::format("its {} must be a whole number, not {}", key, *value));
  return value ? std::optional(object[key].get<Count>()) : std::nullopt;
}

std::string text(const Json& object, const std::string& key) {
  const Json* value = find(object, key);
  return value == nullptr ? "" : value->is_string() ? value->get<std::string>() : value->dump();
}

const Json& global_of(const Json& description) {
  const Json* global = find(description, "global");
  if (global == nullptr) throw Refusal("its description has no \"global\"");
  if (text(*global, "core:metadata_only") == "true")
    throw Refusal("it says that it has no samples");
  return *global;
}

SampleLayout layout_of(const Json& global) {
  const std::string name = text(global, "core:datatype");
  const std::optional<SampleFormat> format = find_sample_format(name);
  if (!format)
    throw Refusal(
        fmt::format("its core:datatype is {}, and not one such as cf32_le", in_quotes(name)));
  const Count channels = whole(global, "core:num_channels").value_or(1);
  if (channels < 1 || channels > limits::channels)
    throw Refusal(fmt::format("its core:num_channels must be 1 to {}", limits::channels));
  return {*format, channels};
}

struct Capture {
  Range samples;
  Range bytes;
  std::optional<double> frequency;
  std::optional<Timestamp> time;
  std::optional<Count> global_index;
};

std::vector<Capture> read_captures(const Json& description, Range data, Count sample_bytes,
                                   SampleFile& file) {
  const Json& global = global_of(description);
  const Json* listed = find(description, "captures");
  if (listed != nullptr && !listed->is_array()) throw Refusal("its captures are not a list");
  const Json entries =
      listed != nullptr && !listed->empty() ? *listed : Json::array({Json::object()});
  // Some recorders count a capture's start from core:offset, and some from the file's start.
  const Count offset = whole(global, "core:offset").value_or(0);
  const Count origin =
      whole(entries.front(), "core:sample_start").value_or(0) >= offset ? offset : 0;
  const Count end = data.end() - whole(global, "core:trailing_bytes").value_or(0);

  std::vector<Capture> captures{{.bytes = {data.first, 0}}};  // For samples before the first.
  for (const Json& entry : entries) {
    Capture& last = captures.back();
    const std::optional<Count> start = whole(entry, "core:sample_start");
    if (!start && entries.size() > 1) throw Refusal("a capture has no core:sample_start");
    last.samples.count = start.value_or(origin) - origin - last.samples.first;
    if (last.samples.count < 0) throw Refusal("its captures are not in the order of their samples");
    const Count header = whole(entry, "core:header_bytes").value_or(0);
    if (header > end - last.bytes.first ||
        last.samples.count > (end - last.bytes.first - header) / sample_bytes) {
      throw Refusal(fmt::format("its data end before the capture at sample {}", start.value_or(0)));
    }
    last.bytes.count = last.samples.count * sample_bytes;
    const std::string time = text(entry, "core:datetime");
    captures.push_back({{last.samples.end(), 0},
                        {last.bytes.end() + header, 0},
                        number(entry, "core:frequency"),
                        Timestamp::parse(time),
                        whole(entry, "core:global_index")});
    if (!time.empty() && !captures.back().time && file.warnings.empty()) {
      file.warnings.push_back(fmt::format(
          "its core:datetime {} is no time such as 2026-12-25T11:00:00Z, and is not used",
          in_quotes(time)));
    }
  }
  captures.back().bytes.count = end - captures.back().bytes.first;
  captures.back().samples.count = captures.back().bytes.count / sample_bytes;
  return captures;
}

void find_frequency(const std::vector<Capture>& captures, SampleFile& file) {
  std::optional<double> frequency;
  for (const Capture& capture : captures) {
    if (frequency && capture.frequency && frequency != capture.frequency) {
      throw Refusal(
          fmt::format("its captures are at {} and at {}; choose one with capture, counted from 0, "
                      "or give center_frequency",
                      format_si(*frequency, "Hz", 12), format_si(*capture.frequency, "Hz", 12)));
    }
    if (capture.frequency) frequency = capture.frequency;
  }
  if (frequency) file.describe("center_frequency", *frequency);
}

bool follows_in_time(const Capture& first, const Capture& later, std::optional<double> rate) {
  if (!later.time || (first.time == later.time && !rate)) return true;
  const auto due = first.time && rate
                       ? first.time->after(later.samples.first - first.samples.first, *rate)
                       : std::nullopt;
  return due && std::abs(later.time->seconds_since(*due)) <= std::max(time_tolerance, 0.5 / *rate);
}

// Captures are one segment for as long as nothing says that they are not.
void join(const std::vector<Capture>& captures, std::optional<double> rate, const StoredFile& data,
          SampleFile& file) {
  std::optional<Count> lead;  // Of the recorder's count over the file's.
  const Capture* first = nullptr;
  std::vector<Range> stretches;
  Count missing_before = 0;
  for (const Capture& capture : captures) {
    const Count own_lead =
        capture.global_index ? *capture.global_index - capture.samples.first : lead.value_or(0);
    const Count missing = own_lead - lead.value_or(own_lead);
    lead = own_lead;
    const bool retuned = first != nullptr && capture.frequency && first->frequency &&
                         capture.frequency != first->frequency;
    if (first != nullptr && (missing != 0 || retuned || !follows_in_time(*first, capture, rate))) {
      file.segments.push_back(
          data.recording(std::exchange(stretches, {}), first->time, missing_before));
      missing_before = std::max<Count>(0, missing);
    }
    if (stretches.empty()) first = &capture;
    stretches.push_back(capture.bytes);
  }
  if (first != nullptr)
    file.segments.push_back(data.recording(stretches, first->time, missing_before));
}

SampleFile read_recording(const Json& description, const StoredFile& data, Range bytes,
                          const FileOptions& options) {
  SampleFile file;
  const Json& global = global_of(description);
  const SampleLayout layout = layout_of(global);
  file.describe(layout);
  const std::optional<double> rate = number(global, "core:sample_rate");
  if (rate && *rate < 1e-9) throw Refusal(fmt::format("its core:sample_rate is {}", *rate));
  if (rate) file.describe("sample_rate", *rate);

  std::vector<Capture> captures = read_captures(description, bytes, layout.sample_bytes(), file);
  if (options.capture && *options.capture + 1 >= std::ssize(captures)) {
    throw Refusal(
        fmt::format("it has {}, counted from 0", plural(std::ssize(captures) - 1, "capture")));
  }
  if (options.capture) {
    captures = {captures[*options.capture + 1]};
  } else if (captures.front().bytes.count == 0) {
    captures.erase(captures.begin());
  }
  if (!options.has_frequency) find_frequency(captures, file);
  join(captures, rate, data, file);
  return file;
}

fs::path data_path(const fs::path& described, const Json& description) {
  const fs::path named = text(global_of(description), "core:dataset");
  if (named.has_parent_path()) throw Refusal("its core:dataset must be a file in the same folder");
  return named.empty() ? fs::path(described).replace_extension(".sigmf-data")
                       : described.parent_path() / named;
}

StoredFile open_partner(const fs::path& path) try {
  return StoredFile(path);
} catch (const Refusal& refusal) {
  throw Refusal(fmt::format("it needs {}: {}", printable(path.native()), refusal.what()));
}

}  // namespace

SampleFile open_sigmf_pair(const fs::path& path, const FileOptions& options) {
  const std::string extension = lower_case(path.extension().string());
  fs::path described =
      extension.starts_with(".sigmf-") ? path.native() : path.native() + ".sigmf-meta";
  if (extension == ".sigmf-data") described.replace_extension(".sigmf-meta");
  if (std::error_code ignored; extension == ".sigmf-data" && !fs::exists(described, ignored)) {
    SampleFile file = open_raw(path, options);
    file.warnings.emplace_back("there is no .sigmf-meta beside it, so it is read as bare samples");
    return file;
  }
  const StoredFile meta = described == path ? StoredFile(path) : open_partner(described);
  const Json description = parse(meta, {0, meta.size()});
  const StoredFile data = open_partner(data_path(described, description));
  return read_recording(description, data, {0, data.size()}, options);
}

SampleFile open_sigmf_archive(const fs::path& path, const FileOptions& options) {
  if (std::error_code ignored;
      !fs::exists(path, ignored) && fs::exists(path.native() + "-meta", ignored)) {
    return open_sigmf_pair(path.native() + "-meta", options);
  }
  const StoredFile archive(path);
  const std::map<std::string, Range> entries = list_tar(archive);
  SampleFile all;
  for (const auto& [name, bytes] : entries) {
    // macOS adds a "._" twin to each file.
    if (!name.ends_with(".sigmf-meta") || fs::path(name).filename().native().starts_with("._"))
      continue;
    const Json description = parse(archive, bytes);
    const auto data = entries.find(data_path(name, description));
    if (data == entries.end()) throw Refusal("it has no data for " + in_quotes(name));
    const SampleFile one = read_recording(description, archive, data->second, options);
    if (!all.segments.empty() && one.keys != all.keys) {
      throw Refusal(
          "its recordings differ in format, rate or frequency; unpack it, and take them one at a "
          "time");
    }
    all.keys = one.keys;
    all.segments.insert(all.segments.end(), one.segments.begin(), one.segments.end());
    all.warnings.insert(all.warnings.end(), one.warnings.begin(), one.warnings.end());
  }
  if (all.segments.empty()) throw Refusal("it holds no .sigmf-meta");
  return all;
}

}  // namespace spectrad
