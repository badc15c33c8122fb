#include "daemon/formats/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <clocale>
#include <cstring>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count most_members = 100'000;
constexpr Count most_compressed_members = 1000;  // Finding one can take a pass over the others.
constexpr Count unpacked_block = 256 * KiB;

// One pass over an archive, or over a compressed file as an archive of one member.
class ArchivePass {
 public:
  enum class Kind { compressed, archive };

  ArchivePass(StoredFile file, Kind kind) : file_(std::move(file)) {
    archive* handle = handle_.get();
    if (kind == Kind::compressed) {
      archive_read_support_filter_gzip(handle);
      archive_read_support_filter_bzip2(handle);
      archive_read_support_filter_xz(handle);
      archive_read_support_filter_zstd(handle);
      archive_read_support_filter_lz4(handle);
      // LZMA has no mark, so libarchive could mistake the content of another kind for it.
      if (extension_of(file_.path()) == ".lzma" || file_.beginning(1) == "]")
        archive_read_support_filter_lzma(handle);
      archive_read_support_format_raw(handle);
    } else {
      archive_read_support_format_tar(handle);
      archive_read_support_format_zip_streamable(handle);
    }
    check(archive_read_open2(handle, this, nullptr, supply, skip, nullptr));
  }

  // Null after the last.
  archive_entry* next_member() {
    archive_entry* member = nullptr;
    const int status = archive_read_next_header(handle_.get(), &member);
    // It warns of names that the locale cannot hold, and gives their bytes all the same.
    if (status != ARCHIVE_WARN) check(status);
    return status == ARCHIVE_EOF ? nullptr : member;
  }

  // From the present member. 0 at its end.
  Count read(std::span<std::byte> room) {
    return check(archive_read_data(handle_.get(), room.data(), room.size()));
  }

  Count read_to_end() {
    std::vector<std::byte> waste(unpacked_block);
    Count size = 0;
    while (const Count bytes = read(waste)) size += bytes;
    return size;
  }

  // libarchive stops without an error at bytes that it does not expect after the end of a stream.
  // Call this when it has stopped. Zeros up to the end of the file are padding.
  void refuse_unread_rest() const {
    const Count end = archive_filter_bytes(handle_.get(), -1);
    for (Count place = end; place < file_.size(); place += unpacked_block) {
      const std::size_t other = file_.text({place, std::min(unpacked_block, file_.size() - place)})
                                    .find_first_not_of('\0');
      if (other == std::string::npos) continue;
      throw Refusal(fmt::format(
          "its packed data end at byte {}, and more begins at byte {}; if it is several files "
          "joined, give them as separate inputs",
          end, place + static_cast<Count>(other)));
    }
  }

  Count offset() const { return archive_filter_bytes(handle_.get(), 0); }
  bool is_tar() const {
    return (archive_format(handle_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  }
  bool is_compressed() const {
    return archive_filter_code(handle_.get(), 0) != ARCHIVE_FILTER_NONE;
  }

 private:
  Count check(Count status) const {
    if (status >= 0) return status;
    const char* cause = archive_error_string(handle_.get());
    throw Refusal("it is damaged or cut short: " +
                  printable(cause != nullptr ? cause : "it cannot be unpacked"));
  }

  static la_ssize_t supply(archive* handle, void* own, const void** bytes) try {
    ArchivePass& pass = *static_cast<ArchivePass*>(own);
    pass.input_.resize(std::min(64 * KiB, pass.file_.size() - pass.supplied_));
    pass.file_.read(pass.supplied_, pass.input_);
    pass.supplied_ += std::ssize(pass.input_);
    *bytes = pass.input_.data();
    return std::ssize(pass.input_);
  } catch (const Refusal& refusal) {
    archive_set_error(handle, EIO, "%s", refusal.what());
    return ARCHIVE_FATAL;
  }

  static la_int64_t skip(archive* /*handle*/, void* own, la_int64_t wanted) {
    ArchivePass& pass = *static_cast<ArchivePass*>(own);
    const Count bytes = std::min(wanted, pass.file_.size() - pass.supplied_);
    pass.supplied_ += bytes;
    return bytes;
  }

  const StoredFile file_;
  std::vector<std::byte> input_;
  Count supplied_ = 0;
  const std::unique_ptr<archive, decltype(&archive_read_free)> handle_{archive_read_new(),
                                                                       archive_read_free};
};

// Reads compressed members at any offset. The last two blocks are kept, since readers of headers
// step back a little. To go back further, or to another member, it unpacks from the start again.
class Unpacker {
 public:
  Unpacker(StoredFile file, ArchivePass::Kind kind) : file_(std::move(file)), kind_(kind) {}

  Count read_at(Count member, Count offset, std::span<std::byte> room) {
    if (!pass_ || member != member_ || offset < kept_from_) begin(member);
    while (offset >= kept_from_ + std::ssize(kept_)) {
      const Count dropped = std::max<Count>(0, std::ssize(kept_) - unpacked_block);
      kept_.erase(kept_.begin(), kept_.begin() + dropped);
      kept_from_ += dropped;
      const std::size_t before = kept_.size();
      kept_.resize(before + unpacked_block);
      kept_.resize(before + pass_->read(std::span(kept_).subspan(before)));
      if (kept_.size() == before) return 0;
    }
    const Count bytes = std::min(std::ssize(room), kept_from_ + std::ssize(kept_) - offset);
    std::memcpy(room.data(), &kept_[offset - kept_from_], bytes);
    return bytes;
  }

 private:
  void begin(Count member) {
    if (!pass_ || member <= member_) {
      pass_ = std::make_unique<ArchivePass>(file_, kind_);
      member_ = -1;
    }
    for (; member_ < member; ++member_) {
      if (pass_->next_member() == nullptr) throw Refusal("it is cut short");
    }
    kept_.clear();
    kept_from_ = 0;
  }

  const StoredFile file_;
  const ArchivePass::Kind kind_;
  std::unique_ptr<ArchivePass> pass_;
  Count member_ = -1;
  std::vector<std::byte> kept_;
  Count kept_from_ = 0;
};

// libarchive gives names in the encoding of the thread's locale, and none that this cannot hold.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    ::uselocale(before_);
    if (own_ != nullptr) ::freelocale(own_);
  }

 private:
  locale_t own_ = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before_ = ::uselocale(own_);
};

StoredFile::ReadAt member_reader(const std::shared_ptr<Unpacker>& unpacker, Count member) {
  return [unpacker, member](Count offset, std::span<std::byte> room) {
    return unpacker->read_at(member, offset, room);
  };
}

}  // namespace

StoredFile decompress(const StoredFile& file) {
  constexpr auto kind = ArchivePass::Kind::compressed;
  ArchivePass pass(file, kind);
  if (pass.next_member() == nullptr || !pass.is_compressed())
    throw Refusal("it is not compressed, as its name says; rename it");
  const Count size = pass.read_to_end();
  pass.refuse_unread_rest();
  return file.unpacked(std::filesystem::path(file.path()).replace_extension(), size,
                       member_reader(std::make_shared<Unpacker>(file, kind), 0));
}

std::map<std::string, StoredFile> list_archive(const StoredFile& file) {
  constexpr auto kind = ArchivePass::Kind::archive;
  const Utf8Locale locale;
  std::map<std::string, StoredFile> members;
  const auto unpacker = std::make_shared<Unpacker>(file, kind);
  ArchivePass pass(file, kind);
  for (Count index = 0; archive_entry* entry = pass.next_member(); ++index) {
    const Count most =
        pass.is_tar() && !file.is_unpacked() ? most_members : most_compressed_members;
    if (index == most)
      throw Refusal(fmt::format("it is an archive past the limit of {} files; unpack it", most));
    const char* name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr)
      continue;
    if (name == nullptr) throw Refusal("it is an archive with a name that is not UTF-8; unpack it");
    if (archive_entry_sparse_count(entry) > 0) throw Refusal("it has a sparse file; unpack it");
    members.insert_or_assign(
        name, pass.is_tar()
                  ? file.part(name, {pass.offset(), archive_entry_size(entry)})
                  : file.unpacked(name, pass.read_to_end(), member_reader(unpacker, index)));
  }
  if (pass.is_tar()) pass.refuse_unread_rest();
  return members;
}

}  // namespace spectrad
