#include "daemon/io/file/file_target.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "daemon/formats/output_format.hpp"
#include "daemon/io/file/file_output.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

void fill_in(std::string& name, const std::string& field, const std::string& value) {
  for (std::size_t at = name.find(field); at != std::string::npos; at = name.find(field, at))
    name.replace(at, field.size(), value);
}

std::shared_ptr<const OutputTarget> read_file_output(const Options& keys,
                                                     const Description& description,
                                                     const std::filesystem::path& folder) {
  const Setting& file = keys.require("file");
  const std::filesystem::path path = as_text(file);
  if (find_output_format(path) == nullptr)
    file.expected("a name that ends in " + output_extensions());
  const auto target = std::make_shared<FileTarget>();
  if (const Setting* bits = keys.find("bits")) {
    target->variant = fmt::format("bits: {}", keys.integer("bits"));
    if (find_output_format(path, target->variant) == nullptr)
      bits->refuse("bits can be 8 or 32, and only for a .fil file");
  }
  if (keys.flag("values")) {
    target->variant = "values: true";
    if (find_output_format(path, target->variant) == nullptr)
      keys.require("values").refuse("values is for a .jsonl file; the others always hold them");
  }
  const OutputFormat* format = find_output_format(path, target->variant);
  if (const auto why = format->refusal_of(description)) file.refuse(*why);
  const FileLimit rotate = keys.read("rotate", as_limit, false).value_or(FileLimit{});
  const FileLimit keep = keys.read("keep", as_limit, true).value_or(FileLimit{});
  if (format->is_redrawn && rotate.bytes)
    keys.require("rotate").refuse("a picture does not grow, so it can only rotate by time");
  if (keep.bytes && rotate.bytes && *keep.bytes < *rotate.bytes) {
    keys.require("keep").refuse(
        "keep is less than one file, so each would be deleted when it is finished");
  }
  target->path = as_file_pattern(file, description, folder);
  target->rotate = rotate;
  target->keep = keep;
  return target;
}

}  // namespace

FileLimit as_limit(const Setting& setting, bool counts_files) {
  FileLimit limit;
  const auto set = [](const Setting& item, auto& field, auto value) {
    if (field) item.refuse(item.key + " has two limits of one kind");
    field = value;
  };
  const std::string what = counts_files
                               ? "a time such as 30d, a size such as 100GiB, or a number of files"
                               : "a time such as 10min or 1h, or a size such as 1GiB";
  if (setting.items().empty()) setting.expected(what);
  for (const Setting& item : setting.items()) {
    const std::string text = lower_case(item.text);
    if (text.ends_with('m'))
      item.refuse(in_quotes(item.text) + " could be min or MiB; write which");
    if (counts_files && text.ends_with('k'))
      item.refuse(in_quotes(item.text) + " could be files or KiB; write which");
    if (is_duration(item)) {
      set(item, limit.time, as_duration(item));
    } else if (text.find_last_of("bkgti") == text.size() - 1 && !text.empty()) {
      set(item, limit.bytes, as_bytes(item));
    } else if (counts_files && !text.empty() && std::isdigit(text.back()) != 0) {
      set(item, limit.files, as_integer(item, 1, 1'000'000));
    } else {
      item.expected(what);
    }
  }
  return limit;
}

std::string describe_limit(const FileLimit& limit, const std::string& lead) {
  std::vector<std::string> bounds;
  if (limit.time) bounds.push_back(format_duration(*limit.time));
  if (limit.bytes) bounds.push_back(format_bytes(*limit.bytes));
  if (limit.files) bounds.push_back(plural(*limit.files, "file"));
  return bounds.empty() ? "" : fmt::format("; {} {}", lead, fmt::join(bounds, " or "));
}

std::filesystem::path as_file_pattern(const Setting& setting, const Description& description,
                                      const std::filesystem::path& folder) {
  const std::filesystem::path path = as_text(setting);
  std::string name = path.filename();
  fill_in(name, "{stream}", description.stream);
  fill_in(name, "{product}", description.product);
  if (std::ranges::count(name, '{') != (name.find("{time}") == std::string::npos ? 0 : 1) ||
      path.parent_path().native().find('{') != std::string::npos) {
    setting.expected(
        "a name whose only fields are {stream}, {product} and one {time}, none of them in its "
        "folder");
  }
  return (folder / path).replace_filename(name);
}

std::unique_ptr<Output> FileTarget::open(const OutputContext& context) const {
  return write_to_file(*this, context.description,
                       context.shared.get<FolderIndexes>().of(path.parent_path()));
}

std::string FileTarget::summary() const {
  return "file " + path.string() + describe_limit(rotate, "a new one after") +
         describe_limit(keep, "old ones are deleted past");
}

std::string FileTarget::warning() const {
  return warn_unless_writable(path);
}

std::string warn_unless_writable(const std::filesystem::path& path) {
  if (::access((path.parent_path() / ".").c_str(), W_OK) == 0) return {};
  return fmt::format("cannot write {} at present: {}", path.string(), std::strerror(errno));
}

OutputKind file_output_kind() {
  using namespace value_type;
  const OptionTable options{
      {"file", path(), "",
       "The file to write, whose extension chooses the format, and whose name may have {stream}, "
       "{product} and {time}.",
       true},
      {"bits", integer(8, 32), "",
       "Of each value in a .fil file: 32 for floats, or 8 for bytes that are levelled in each "
       "bin."},
      {"values", flag(), "false", "Puts the results into a .jsonl file too, as numbers."},
      {"rotate", list_of(text(), "a time, a size, or both"), "",
       "Begins a new file at each multiple of a time, or before a size is passed."},
      {"keep", list_of(text(), "a time, a size or a number of files, or a list of those"), "",
       "Deletes the oldest files past this limit."}};
  return {options, read_file_output};
}

}  // namespace spectrad
