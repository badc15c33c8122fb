#include "daemon/io/file/row_file.hpp"

#include <unistd.h>

#include <algorithm>

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// Results are copied out of their loan in parts of this size, which stay in the processor's cache.
constexpr Count copied_bytes = 256 * KiB;

// What a library may add to a file besides its rows, such as the nodes of an index.
constexpr Count container_spare_bytes = 128 * KiB;

// `fill` gets an empty file and its path. That file then takes the place of any at `path`.
template <class Fill>
GrowingFile drafted(const fs::path& path, Fill fill) {
  const fs::path draft = path.string() + ".new";
  GrowingFile file(draft);
  try {
    fill(file, draft);
    fs::rename(draft, path);
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    throw;
  }
  return file;
}

// Gives `take` a copy of each `step` bytes of those results, and the place of its first row in the
// loan.
template <class Take>
void copy_in_parts(Loan& loan, Range results, Count step, double sample_rate, Take take) {
  const Count row_bytes = loan.result_bytes();
  const Range all{results.first * row_bytes, results.count * row_bytes};
  const Results& given = std::get<Results>(loan.outline());
  const Count samples = given.samples / given.count;
  std::vector<std::byte> room(std::min(step, all.count));
  for (Count offset = all.first; offset < all.end(); offset += step) {
    const std::span copy = std::span(room).first(std::min(step, all.end() - offset));
    loan.read(offset, copy);
    const Range rows{offset / row_bytes, std::ssize(copy) / row_bytes};
    const Results some = given.part(rows, sample_rate);
    take(Rows{some.first_sample, some.dating.time, some.count, some.frames, samples, copy},
         rows.first);
  }
}

Count whole_rows_step(const Loan& loan) {
  return std::max<Count>(1, copied_bytes / loan.result_bytes()) * loan.result_bytes();
}

class EncodedFile final : public RowFile {
 public:
  EncodedFile(const fs::path& path, const OutputFormat& format, const Description& description)
      : format_(format),
        sample_rate_(description.sample_rate),
        encoding_(format.make_encoding(description)),
        file_(head_alone(path, 0)) {}

  const GrowingFile& file() const override { return file_; }
  Count most_row_bytes() const override { return encoding_->most_row_bytes(); }

  void write(Loan& loan, Range results, Count rows) override {
    const Encoding::Write append = [&](std::span<const std::byte> bytes) {
      // A head may have the time of the first row, which no kill should leave without it.
      if (rows == 0) count(0);
      // The head of a verbatim file counts its rows, so a part of one behind them does no harm.
      format_.is_verbatim ? file_.append(bytes) : file_.append_unbroken(bytes);
    };
    // A result can be a volume of many GiB, which is too much to copy whole.
    const Count step = format_.is_verbatim ? copied_bytes : whole_rows_step(loan);
    copy_in_parts(loan, results, step, sample_rate_, [&](const Rows& some, Count first) {
      encoding_->encode(some, rows + first - results.first, append);
    });
  }

  void count(Count rows) override {
    if (format_.is_redrawn) return;
    if (std::string head = encoding_->head(rows); head != head_) {
      file_.overwrite(std::as_bytes(std::span(head)), 0);
      head_ = std::move(head);
    }
  }

  void take_back(Count /*rows*/, Count bytes) override { file_.cut_back(bytes); }

  void redraw(const fs::path& path, Count rows) override {
    if (!format_.is_redrawn || rows <= drawn_rows_) return;
    file_ = head_alone(path, rows);
    drawn_rows_ = rows;
  }

  void restore(Count rows) override {
    const std::string head = encoding_->head(format_.is_redrawn ? rows : 0);
    file_.begin_again();
    file_.append(std::as_bytes(std::span(head)));
  }

 private:
  GrowingFile head_alone(const fs::path& path, Count rows) {
    const std::string head = encoding_->head(rows);
    if (!format_.is_redrawn) head_ = head;
    return drafted(path, [&](GrowingFile& file, const fs::path& /*draft*/) {
      file.append(std::as_bytes(std::span(head)));
    });
  }

  const OutputFormat& format_;
  const double sample_rate_;
  const std::unique_ptr<Encoding> encoding_;
  std::string head_;  // As it stands in the file, unless that is redrawn.
  GrowingFile file_;
  Count drawn_rows_ = 0;
};

// A library that meets a full disk may leave its file spoilt, so the room is taken first.
class ContainerFile final : public RowFile {
 public:
  ContainerFile(const fs::path& path, const OutputFormat& format, const Description& description)
      : sample_rate_(description.sample_rate),
        file_(drafted(path, [&](GrowingFile& file, const fs::path& draft) {
          take_room(file, description.result_bytes());
          container_ = format.make_container(draft, description);
          file.note_growth();
        })) {}

  const GrowingFile& file() const override { return file_; }
  Count most_row_bytes() const override { return container_->most_row_bytes(); }

  void write(Loan& loan, Range results, Count rows) override {
    take_room(file_, (results.count + 1) * most_row_bytes());
    std::vector<std::byte> weights;
    copy_in_parts(loan, results, whole_rows_step(loan), sample_rate_, [&](Rows some, Count first) {
      weights.resize(some.count * loan.weight_bytes());
      if (!weights.empty()) loan.read(loan.weights_offset() + first * loan.weight_bytes(), weights);
      some.weights = weights;
      container_->write(some, rows + first - results.first);
    });
  }

  void count(Count rows) override {
    container_->settle(rows);
    file_.note_growth();
  }

  void take_back(Count rows, Count /*bytes*/) override { count(rows); }

 private:
  static void take_room(const GrowingFile& file, Count bytes) {
    file.try_room(bytes + container_spare_bytes);
    file.reserve(bytes + container_spare_bytes);
  }

  const double sample_rate_;
  std::unique_ptr<Container> container_;
  GrowingFile file_;
};

}  // namespace

std::unique_ptr<RowFile> RowFile::create(const fs::path& path, const OutputFormat& format,
                                         const Description& description) {
  if (format.make_container != nullptr)
    return std::make_unique<ContainerFile>(path, format, description);
  return std::make_unique<EncodedFile>(path, format, description);
}

}  // namespace spectrad
