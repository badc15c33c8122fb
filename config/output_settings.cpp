#include "config/output_settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/formats/output_format.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

const Words listen_options{"protocol", "when_slow", "allow", "token"};
const Words zeromq_options{"protocol", "when_slow", "allow", "tags"};
const Words file_options{"rotate", "keep"};

Words joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

void refuse_stray_option(const Setting& setting, std::string_view output, const Words& options) {
  if (setting.children.size() != 1) return;
  if (const std::string& key = setting.children[0].key; std::ranges::count(options, key) > 0) {
    setting.refuse(fmt::format(
        R"("{0}" is an option of {1}, not an output; write {{{1}: ..., {0}: ...}})", key, output));
  }
}

// A time, a size or a number of files; or a list of those, of which the first to be passed counts.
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

void fill_in(std::string& name, const std::string& field, const std::string& value) {
  for (std::size_t at = name.find(field); at != std::string::npos; at = name.find(field, at))
    name.replace(at, field.size(), value);
}

FileTarget read_file(const Keys& keys, const Description& description,
                     const std::filesystem::path& folder) {
  const Setting& file = keys.require("file");
  const std::filesystem::path path = as_text(file);
  const OutputFormat* format = find_output_format(path);
  if (format == nullptr) file.expected("a name that ends in " + output_extensions());
  if (const auto why = format->refusal_of(description)) file.refuse(*why);
  std::string name = path.filename();
  fill_in(name, "{stream}", description.stream);
  fill_in(name, "{product}", description.product);
  if (std::ranges::count(name, '{') != (name.find("{time}") == std::string::npos ? 0 : 1) ||
      path.parent_path().native().find('{') != std::string::npos) {
    file.expected(
        "a name whose only fields are {stream}, {product} and one {time}, none of them in its "
        "folder");
  }
  const FileLimit rotate = keys.read("rotate", as_limit, false).value_or(FileLimit{});
  const FileLimit keep = keys.read("keep", as_limit, true).value_or(FileLimit{});
  if (format->is_redrawn && rotate.bytes)
    keys.require("rotate").refuse("a picture does not grow, so it can only rotate by time");
  if (keep.bytes && rotate.bytes && *keep.bytes < *rotate.bytes) {
    keys.require("keep").refuse(
        "keep is less than one file, so each would be deleted when it is finished");
  }
  return {(folder / path).replace_filename(name), rotate, keep};
}

bool is_raw(const Keys& keys) {
  return keys.read("protocol", as_choice, Words{"framed", "raw"}) == 1;
}

bool waits(const Keys& keys) {
  return keys.read("when_slow", as_choice, Words{"drop", "wait"}) == 1;
}

ZeroMqTarget read_zeromq(const Keys& keys) {
  ZeroMqTarget target{as_zeromq_address(keys.require("zeromq")), waits(keys), is_raw(keys),
                      keys.read("tags", as_flag).value_or(false)};
  if (target.tags && !target.raw) keys.require("tags").refuse("tags are only for protocol: raw");
  if (!read_access(keys, {}).allow.empty()) {
    for (const Setting& network : keys.require("allow").items())
      target.allow.push_back(network.text);
  }
  return target;
}

}  // namespace

OutputConfig read_output(const Setting& setting, const Description& description,
                         const std::filesystem::path& folder) {
  refuse_stray_option(setting, "listen", listen_options);
  refuse_stray_option(setting, "file", file_options);
  const Words kinds{"listen", "connect", "zeromq", "nats", "file"};
  const Setting& target =
      Keys(setting, joined(joined(joined(kinds, listen_options), file_options), {"tags"}))
          .one_of(kinds);
  if (target.key == "file") {
    return {target.place,
            read_file(Keys(setting, joined({"file"}, file_options)), description, folder)};
  }
  if (target.key == "zeromq")
    return {target.place, read_zeromq(Keys(setting, joined({"zeromq"}, zeromq_options)))};
  if (target.key == "nats")
    return {target.place,
            NatsTarget{read_broker(target, folder), waits(Keys(setting, {"nats", "when_slow"}))}};
  if (target.key == "connect") {
    const Keys keys(setting, {"connect", "protocol", "when_slow"});
    return {target.place,
            TcpTarget{as_remote_address(target), is_raw(keys), waits(keys), {}, true}};
  }
  const Keys keys(setting, joined({"listen"}, listen_options));
  return {target.place,
          TcpTarget{as_address(target), is_raw(keys), waits(keys), read_access(keys, folder)}};
}

}  // namespace spectrad
