#include "daemon/formats/file_format.hpp"

#include <fmt/core.h>

#include "daemon/formats/bare_samples.hpp"

namespace spectrad {
namespace {

const std::vector<FileKind>& file_kinds() {
  static const std::vector<FileKind> all = [] {
    std::vector<FileKind> kinds;
    for (const FileFormat& format : all_file_formats())
      kinds.insert(kinds.end(), format.inputs.begin(), format.inputs.end());
    return kinds;
  }();
  return all;
}

const FileKind* find_kind(const std::function<bool(const FileKind&)>& fits) {
  const auto found = std::ranges::find_if(file_kinds(), fits);
  return found != file_kinds().end() ? &*found : nullptr;
}

}  // namespace

std::string FileKind::refusal() const {
  return fmt::format("it is {}, which spectrad does not read; {}{}", name, advice,
                     is_a_guess ? ". If it is binary samples that only look so, give bare" : "");
}

const FileKind* kind_by_content(std::string_view beginning) {
  return find_kind(
      [&](const FileKind& kind) { return kind.signature && kind.signature(beginning); });
}

const FileKind* kind_by_extension(const std::filesystem::path& path) {
  const std::string word = extension_of(path) + " ";
  return find_kind([&](const FileKind& kind) {
    return word.size() > 1 && (std::string(kind.extensions) + " ").find(word) != std::string::npos;
  });
}

const FileKind* kind_of_file(const StoredFile& file) {
  const FileKind* claimed = find_kind([&](const FileKind& kind) {
    return kind.companions.claims != nullptr && kind.companions.claims(file.path());
  });
  if (claimed != nullptr) return claimed;
  const FileKind* by_content = kind_by_content(file.beginning(telling_bytes));
  const FileKind* by_name = kind_by_extension(file.path());
  // Many formats begin with text, and their own readers say best what is wrong with one.
  if (by_content != nullptr && (!by_content->is_a_guess || by_name == nullptr)) return by_content;
  if (by_name != nullptr) return by_name;
  return find_kind([&](const FileKind& kind) {
    return kind.companions.adopts != nullptr && kind.companions.adopts(file.path());
  });
}

std::optional<std::filesystem::path> resolve_absent_file(const std::filesystem::path& path) {
  for (const FileKind& kind : file_kinds()) {
    if (kind.companions.resolve == nullptr) continue;
    if (auto meant = kind.companions.resolve(path)) return meant;
  }
  return std::nullopt;
}

SampleFile open_by_kind(const StoredFile& stored, const FileOptions& options) {
  const FileKind* kind = options.bare ? nullptr : kind_of_file(stored);
  if (kind == nullptr || (options.skip_bytes > 0 && !kind->is_compression))
    return open_raw(stored, options);
  if (kind->open == nullptr) throw Refusal(kind->refusal());
  SampleFile file = kind->open(stored, options);
  if (file.kind.empty() && file.layout) file.kind = kind->name;
  return file;
}

}  // namespace spectrad
