// How a file format stores a product's results. Most files are a head, followed by a row for
// each result. The file output in daemon/io/file does the writing, and asks the format for the
// bytes. A format that needs a library to do the writing has a `Container` instead.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

// Consecutive results that are to be written.
struct Rows {
  SampleIndex first_sample = 0;
  std::optional<Timestamp> time;  // Of that sample, if it is known.
  Count count = 0;
  Count frames = 0;                    // How many frames each result is made of.
  Count samples = 0;                   // From each result to the next.
  std::span<const std::byte> bytes;    // The results, as their description lays them out.
  std::span<const std::byte> weights;  // Only for a container, and if the product has any.
};

// Makes the bytes of one file. It is used by that file's thread alone.
class Encoding {
 public:
  using Write = std::function<void(std::span<const std::byte>)>;

  virtual ~Encoding() = default;

  // The head of a file with that many rows. Its length must not change, unless `is_redrawn`.
  virtual std::string head(Count rows) const = 0;

  // Passes the rows' bytes to `write`. If that throws, a later call may begin at the same row.
  virtual void encode(const Rows& rows, Count first_row, const Write& write) = 0;

  virtual Count most_row_bytes() const = 0;
};

// A file that a library writes in place. It holds the weights too. It is used by that file's thread
// alone, and its calls throw std::system_error.
class Container {
 public:
  virtual ~Container() = default;

  virtual void write(const Rows& rows, Count first_row) = 0;

  // Makes the file on the disk whole, with so many rows. Any that were written past them are lost.
  virtual void settle(Count rows) = 0;

  virtual Count most_row_bytes() const = 0;
};

struct OutputFormat {
  std::string_view extension;  // With its dot, in lower case.

  // A format has one of these two, unless it has only the notes, which are the .jsonl beside any
  // other file. A container begins with an empty file that is there already.
  std::unique_ptr<Encoding> (*make_encoding)(const Description& description) = nullptr;
  std::unique_ptr<Container> (*make_container)(const std::filesystem::path& path,
                                               const Description& description) = nullptr;

  // What a product lacks for this format, as words that follow "needs". Null if any product fits.
  std::optional<std::string> (*lacks)(const Description& description) = nullptr;

  // The length of a file without the partial row that a killed daemon may have left at its end.
  // Null if such a row does no harm.
  Count (*whole_length)(const std::filesystem::path& path, Count size) = nullptr;

  // The stages that `spectrad process` puts after its power spectrum, unless the user gives any.
  // `frames` is how many the input holds, or 0 if that is not known.
  std::string (*usual_stages)(Count frames) = nullptr;

  bool is_verbatim = false;        // Rows are the results' own bytes, so `encode` takes any part.
  bool is_redrawn = false;         // The head is the whole file, and is made only now and then.
  bool holds_one_segment = false;  // A break in the samples begins a new file.
  bool states_times = false;       // The file has to say when its samples were taken.
  bool notes_values = false;       // The notes have each result's values.

  // Where several formats have the extension, the option that chooses this one: "bits: 8". The
  // first is the default.
  std::string_view variant;

  bool has_rows() const { return make_encoding != nullptr || make_container != nullptr; }

  // A sentence that says why it cannot hold the product, or none if it can.
  std::optional<std::string> refusal_of(const Description& description) const;
};

// For `OutputFormat::make_encoding`.
template <class Concrete>
std::unique_ptr<Encoding> new_encoding(const Description& description) {
  return std::make_unique<Concrete>(description);
}

// When the time that a result stands for begins: half a hop before the centre of its first frame.
// Where the samples have no time, sample 0 is put at the start of 1970.
Timestamp start_of_row(const Description& description, const Rows& results, Count index);

// The format that has the path's extension, and that variant unless it is empty. Null if there is
// none.
const OutputFormat* find_output_format(const std::filesystem::path& path,
                                       std::string_view variant = {});

std::string output_extensions();  // ".npy, .fil or .csv"

// For `OutputFormat::whole_length`. These throw std::system_error.
std::string read_stretch(const std::filesystem::path& path, Range bytes);
Count whole_lines(const std::filesystem::path& path,
                  Count end);  // Up to the last newline before `end`.

}  // namespace spectrad
