// SigMF recordings, as a pair of files or in an archive.
#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "daemon/formats/archive.hpp"
#include "daemon/formats/bare_samples.hpp"
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/sequence.hpp"
#include "daemon/formats/sigmf/sigmf_json.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

namespace fs = std::filesystem;
using sigmf::Json, sigmf::find, sigmf::number, sigmf::text, sigmf::whole;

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
  // SigMF has no packed types, so a name such as ci12 does not say how the bits lie.
  if (!format || format->is_packed())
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
  Count missing_before = 0;  // Negative if the recorder's count goes back.
};

std::vector<Capture> read_captures(const Json& description, Count data_bytes,
                                   const SampleLayout& layout, SampleFile& file) {
  const Json& global = global_of(description);
  const Json* listed = find(description, "captures");
  if (listed != nullptr && !listed->is_array()) throw Refusal("its captures are not a list");
  const Json one_for_all = Json::array({Json::object()});
  const Json& entries = listed != nullptr && !listed->empty() ? *listed : one_for_all;
  // Some recorders count a capture's start from core:offset, and some from the file's start.
  const Count offset = whole(global, "core:offset").value_or(0);
  const Count origin =
      whole(entries.front(), "core:sample_start").value_or(0) >= offset ? offset : 0;
  const Count end = data_bytes - whole(global, "core:trailing_bytes").value_or(0);

  std::vector<Capture> captures(1);  // For samples before the first.
  for (const Json& entry : entries) {
    Capture& last = captures.back();
    const std::optional<Count> start = whole(entry, "core:sample_start");
    if (!start && entries.size() > 1) throw Refusal("a capture has no core:sample_start");
    last.samples.count = start.value_or(origin) - origin - last.samples.first;
    if (last.samples.count < 0) throw Refusal("its captures are not in the order of their samples");
    const Count header = whole(entry, "core:header_bytes").value_or(0);
    if (header > end - last.bytes.first ||
        last.samples.count > layout.samples_in(end - last.bytes.first - header)) {
      throw Refusal(fmt::format("its data end before the capture at sample {}", start.value_or(0)));
    }
    last.bytes.count = layout.bytes_of(last.samples.count);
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
  captures.back().samples.count = layout.samples_in(captures.back().bytes.count);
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

// Gives each capture the global index, the frequency and the time that follow from earlier ones,
// where it does not state its own.
void carry_forward(std::vector<Capture>& captures, std::optional<double> rate) {
  std::optional<Count> lead;  // Of the recorder's count over the file's.
  std::optional<double> frequency;
  const Capture* dated = nullptr;  // The last that states its time.
  Count missing_since = 0;
  for (Capture& capture : captures) {
    if (capture.global_index) {
      const Count own_lead = *capture.global_index - capture.samples.first;
      capture.missing_before = own_lead - lead.value_or(0);
      lead = own_lead;
    }
    if (lead) capture.global_index = *lead + capture.samples.first;
    capture.frequency = frequency = capture.frequency ? capture.frequency : frequency;
    if (capture.time || capture.missing_before < 0) {
      dated = &capture;
      missing_since = 0;
    } else if (dated != nullptr && dated->time && rate) {
      missing_since += capture.missing_before;
      capture.time =
          dated->time->after(capture.samples.first - dated->samples.first + missing_since, *rate);
    }
  }
}

// None if that is before 1970. Timestamp::after counts only forwards.
std::optional<Timestamp> time_before(Timestamp time, Count samples, double rate) {
  constexpr Count billion = 1'000'000'000;
  const std::optional<Timestamp> span = Timestamp{}.after(samples, rate);
  if (!span) return std::nullopt;
  const Count borrowed = time.nanoseconds < span->nanoseconds ? 1 : 0;
  const Timestamp earlier{time.seconds - span->seconds - borrowed,
                          time.nanoseconds - span->nanoseconds + borrowed * billion};
  return earlier.seconds >= 0 ? std::optional(earlier) : std::nullopt;
}

// Dates the samples before the first capture that states a time, by counting back from it.
void carry_back(std::vector<Capture>& captures, std::optional<double> rate, SampleFile& file) {
  const auto dated =
      std::ranges::find_if(captures, [](const Capture& one) { return one.time.has_value(); });
  if (dated == captures.end() || dated->samples.first == 0) return;
  if (!rate) {
    file.warnings.push_back(
        fmt::format("it has no core:sample_rate, so its core:datetime does not date the first {}",
                    plural(dated->samples.first, "sample")));
    return;
  }
  Count missing = 0;
  for (auto later = dated; later != captures.begin(); --later) {
    Capture& earlier = *std::prev(later);
    const bool count_goes_back = later->missing_before < 0 && earlier.global_index;
    if (count_goes_back || later->missing_before > most_missing_samples - missing) return;
    missing += std::max<Count>(0, later->missing_before);
    earlier.time =
        time_before(*dated->time, dated->samples.first - earlier.samples.first + missing, *rate);
  }
}

bool follows_in_time(const Capture& first, const Capture& later, std::optional<double> rate) {
  if (!later.time || (first.time == later.time && !rate)) return true;
  const auto due = first.time && rate
                       ? first.time->after(later.samples.first - first.samples.first, *rate)
                       : std::nullopt;
  return due && is_on_time(*later.time, *due, *rate);
}

// Captures are one segment for as long as nothing says that they are not.
void join(const std::vector<Capture>& captures, const StoredFile& data, SampleFile& file) {
  const Capture* first = &captures.front();
  std::vector<Range> stretches;
  const auto end_segment = [&] {
    const Count missing = file.segments.empty() ? 0 : std::max<Count>(0, first->missing_before);
    file.segments.push_back(data.recording(std::exchange(stretches, {}), first->time, missing));
  };
  std::optional<double> frequency;
  for (const Capture& capture : captures) {
    const bool retuned = frequency && capture.frequency != frequency;
    frequency = capture.frequency;
    if (&capture != first &&
        (capture.missing_before != 0 || retuned || !follows_in_time(*first, capture, file.rate))) {
      end_segment();
      first = &capture;
    }
    stretches.push_back(capture.bytes);
  }
  end_segment();
}

// A recording that goes on in another file counts on in core:global_index, or else in core:offset.
void find_joints(const Json& global, const Capture& first, const Capture& last, SampleFile& file) {
  const auto series = [](const Capture& capture) {
    return fmt::format("{}", capture.frequency.value_or(0));
  };
  const Count offset = whole(global, "core:offset").value_or(0);
  file.start = {series(first), first.global_index, first.time, first.global_index.has_value()};
  if (!first.global_index && offset > 0) file.start.index = offset + first.samples.first;
  file.end = {series(last),
              last.global_index.value_or(offset + last.samples.first) + last.samples.count,
              std::nullopt, last.global_index.has_value()};
}

// SDRangel keeps samples of 24 bits in integers of 32, with full scale at 24.
void find_scale(const Json& global, const SampleFormat& format, SampleFile& file) {
  const Count bits = whole(global, "sdrangel:rx_bits").value_or(32);
  if (format.scalar == Scalar::i32 && bits > 0 && bits < 32)
    file.describe("scale", std::ldexp(1, static_cast<int>(32 - bits)));
  if (const auto scale = number(global, "spectrad:scale"); scale && *scale != 1)
    file.describe("scale", *scale);
  if (text(global, "spectrad:counts") == "true") file.keys["counts"] = "true";
  if (const std::string unit = text(global, "spectrad:unit"); !unit.empty())
    file.keys["unit"] = unit;
}

SampleFile read_recording(const Json& description, const StoredFile& data,
                          const FileOptions& options) {
  SampleFile file{.type_is_open = true};
  const Json& global = global_of(description);
  const SampleLayout layout = layout_of(global);
  file.describe(layout);
  const std::optional<double> rate = number(global, "core:sample_rate");
  if (rate && *rate < 1e-9) throw Refusal(fmt::format("its core:sample_rate is {}", *rate));
  if (rate) file.describe("sample_rate", *rate);
  if (text(global, "spectrad:sideband") == "lower") file.keys["sideband"] = "lower";
  if (!options.as_stored) find_scale(global, layout.format, file);

  std::vector<Capture> captures = read_captures(description, data.size(), layout, file);
  if (options.capture && *options.capture + 1 >= std::ssize(captures)) {
    throw Refusal(
        fmt::format("it has {}, counted from 0", plural(std::ssize(captures) - 1, "capture")));
  }
  file.has_captures = true;
  carry_forward(captures, rate);
  carry_back(captures, rate, file);
  if (options.capture) {
    captures = {captures[*options.capture + 1]};
  } else if (captures.front().bytes.count == 0) {
    captures.erase(captures.begin());
  }
  if (const FileKind* kind = captures.front().bytes.first == 0
                                 ? kind_by_content(data.beginning(telling_bytes))
                                 : nullptr;
      kind != nullptr && !kind->is_a_guess) {
    throw Refusal(fmt::format("its data are not bare samples, but begin as {} does", kind->name));
  }
  if (!options.has_frequency) find_frequency(captures, file);
  join(captures, data, file);
  find_joints(global, captures.front(), captures.back(), file);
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

// A description is itself text, and says what the data beside it are, whatever they look like.
bool is_of_sigmf_pair(const fs::path& path) {
  const std::string extension = extension_of(path);
  std::error_code ignored;
  return extension == ".sigmf-meta" ||
         (extension == ".sigmf-data" &&
          fs::exists(fs::path(path).replace_extension(".sigmf-meta"), ignored));
}

// A pair may be named by its stem, or as its archive would be.
std::optional<fs::path> find_sigmf_description(const fs::path& path) {
  for (const char* rest : {".sigmf-meta", "-meta"}) {
    const fs::path meta = path.native() + rest;
    if (std::error_code ignored; extension_of(meta) == ".sigmf-meta" && fs::exists(meta, ignored))
      return meta;
  }
  return std::nullopt;
}

// True if a .sigmf-meta beside the file names it as its core:dataset.
bool is_sigmf_dataset(const fs::path& path) try {
  const fs::path described = fs::path(path).replace_extension(".sigmf-meta");
  std::error_code ignored;
  return fs::exists(described, ignored) &&
         data_path(described, sigmf::parse(StoredFile(described))) == path;
} catch (const Refusal&) {
  return false;  // It may well describe another file, and is judged when that one is read.
}

SampleFile open_sigmf_pair(const StoredFile& stored, const FileOptions& options) {
  const bool is_meta = extension_of(stored.path()) == ".sigmf-meta";
  const fs::path described =
      is_meta ? stored.path() : fs::path(stored.path()).replace_extension(".sigmf-meta");
  if (std::error_code ignored; !is_meta && !fs::exists(described, ignored)) {
    SampleFile file = open_raw(stored, options);
    file.warnings.emplace_back("there is no .sigmf-meta beside it, so it is read as bare samples");
    return file;
  }
  const Json description = sigmf::parse(is_meta ? stored : open_partner(described));
  const fs::path data = data_path(described, description);
  return read_recording(description, data == stored.path() ? stored : open_partner(data), options);
}

SampleFile open_sigmf_archive(const StoredFile& stored, const FileOptions& options) {
  const std::map<std::string, StoredFile> members = list_archive(stored);
  std::optional<SampleFile> all;
  Sequence sequence;
  for (const auto& [name, member] : members) {
    // macOS adds a "._" twin to each file.
    if (!name.ends_with(".sigmf-meta") || fs::path(name).filename().native().starts_with("._"))
      continue;
    const Json description = sigmf::parse(member);
    const auto data = members.find(data_path(name, description));
    if (data == members.end()) throw Refusal("it has no data for " + in_quotes(name));
    const SampleFile one = read_recording(description, data->second, options);
    sequence.append(one, one.segments);
    if (!all) {
      all = one;
      continue;
    }
    if (one.keys != all->keys) {
      throw Refusal(
          "its recordings differ in format, rate or frequency; unpack it, and take them one at a "
          "time");
    }
    all->warnings.insert(all->warnings.end(), one.warnings.begin(), one.warnings.end());
    all->end = one.end;
  }
  if (!all) throw Refusal("it is an archive that holds no .sigmf-meta; unpack it");
  all->segments = sequence.segments();
  return *all;
}

}  // namespace

FileFormat sigmf_format() {
  return {{{.name = "SigMF",
            .extensions = ".sigmf-meta .sigmf-data",
            .open = open_sigmf_pair,
            .companions = {is_of_sigmf_pair, is_sigmf_dataset, find_sigmf_description}},
           {"SigMF in tar", ".sigmf .tar", magic({"ustar"}, 257), open_sigmf_archive},
           {"SigMF in zip", ".zip", magic({"PK\3\4"}), open_sigmf_archive}}};
}

}  // namespace spectrad
