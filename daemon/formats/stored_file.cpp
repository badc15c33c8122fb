#include "daemon/formats/stored_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "pipeline/base/parallel.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {
namespace {

class Stretches final : public Recording {
 public:
  Stretches(StoredFile file, std::vector<Range> stretches, std::optional<Timestamp> time,
            Count missing_before)
      : file_(std::move(file)),
        stretches_(std::move(stretches)),
        time_(time),
        missing_before_(missing_before) {
    for (const Range& stretch : stretches_) size_ += stretch.count;
  }

  std::string name() const override { return file_.name(); }
  std::optional<Count> size() const override { return size_; }
  std::optional<Timestamp> time() const override { return time_; }
  Count samples_missing_before() const override { return missing_before_; }

  std::optional<Count> read(std::span<std::byte> room) override try {
    for (; next_ < stretches_.size() && done_ == stretches_[next_].count; done_ = 0) ++next_;
    if (next_ == stretches_.size()) return std::nullopt;
    const Count bytes = std::min(std::ssize(room), stretches_[next_].count - done_);
    file_.read(stretches_[next_].first + done_, room.first(bytes));
    done_ += bytes;
    return bytes;
  } catch (const Refusal& refusal) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", name(), refusal.what()));
  }

  void rewind() override {
    next_ = 0;
    done_ = 0;
  }

 private:
  const StoredFile file_;
  const std::vector<Range> stretches_;
  const std::optional<Timestamp> time_;
  const Count missing_before_;
  Count size_ = 0;
  std::size_t next_ = 0;
  Count done_ = 0;  // Of that.
};

}  // namespace

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().native());
}

StoredFile::StoredFile(const std::filesystem::path& path)
    : name_(printable(path.native())), path_(path) {
  const auto file =
      std::make_shared<Descriptor>(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!*file || ::fstat(file->get(), &status) != 0) throw Refusal(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw Refusal("it is a folder");
  if (!S_ISREG(status.st_mode)) throw Refusal("only bare samples can come through a pipe");
  size_ = status.st_size;
  read_at_ = [file](Count offset, std::span<std::byte> room) {
    const Count bytes = TEMP_FAILURE_RETRY(::pread(file->get(), room.data(), room.size(), offset));
    if (bytes < 0) throw Refusal(std::strerror(errno));
    return bytes;
  };
}

StoredFile StoredFile::unpacked(std::filesystem::path path, Count size, ReadAt read_at) const {
  StoredFile inner = part(std::move(path), {});
  inner.size_ = size;
  inner.read_at_ = std::move(read_at);
  inner.is_unpacked_ = true;
  return inner;
}

StoredFile StoredFile::part(std::filesystem::path path, Range bytes) const {
  if (bytes.count < 0 || bytes.count > size_ - bytes.first) throw Refusal("it is cut short");
  StoredFile inner = *this;
  inner.path_ = std::move(path);
  inner.size_ = bytes.count;
  inner.read_at_ = [whole = read_at_, first = bytes.first](Count offset,
                                                           std::span<std::byte> room) {
    return whole(first + offset, room);
  };
  return inner;
}

void StoredFile::read(Count offset, std::span<std::byte> room) const {
  if (offset < 0 || std::ssize(room) > size_ - offset) throw Refusal("it is cut short");
  // One thread copies only a few GB/s out of the page cache.
  const Count share = is_unpacked_ ? std::max<Count>(1, std::ssize(room)) : MiB;
  in_parallel(divide_up(std::ssize(room), share), [&](Count index) {
    const Count end = std::min((index + 1) * share, std::ssize(room));
    for (Count done = index * share; done < end;) {
      const Count bytes = read_at_(offset + done, room.subspan(done, end - done));
      if (bytes == 0) throw Refusal("it is cut short");
      done += bytes;
    }
  });
}

std::string StoredFile::text(Range bytes) const {
  if (bytes.end() > size_) throw Refusal("it is cut short");
  std::string result(bytes.count, '\0');
  read(bytes.first, std::as_writable_bytes(std::span(result)));
  return result;
}

std::shared_ptr<Recording> StoredFile::recording(std::vector<Range> stretches,
                                                 std::optional<Timestamp> time,
                                                 Count missing_before) const {
  return std::make_shared<Stretches>(*this, std::move(stretches), time, missing_before);
}

std::shared_ptr<Recording> StoredFile::array(Count offset, std::span<const Count> shape,
                                             Count value_bytes) const {
  Count bytes = value_bytes;
  for (const Count length : shape) {
    if (length < 1 || __builtin_mul_overflow(bytes, length, &bytes))
      throw Refusal("its header gives it the shape " + format_shape(shape));
  }
  if (bytes != size_ - offset) {
    throw Refusal(fmt::format("its array of {} takes {} bytes, and {} follow its header",
                              format_shape(shape), bytes, std::max<Count>(0, size_ - offset)));
  }
  return recording({{offset, bytes}});
}

}  // namespace spectrad
