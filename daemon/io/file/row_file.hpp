// The file that holds a product's rows, without the notes and weights beside it. It is used by that
// file's thread alone, and its calls throw std::system_error.
#pragma once

#include "daemon/formats/output_format.hpp"
#include "daemon/io/file/growing_file.hpp"
#include "daemon/io/loan.hpp"

namespace spectrad {

class RowFile {
 public:
  // The file gets its name only once it can be opened.
  static std::unique_ptr<RowFile> create(const std::filesystem::path& path,
                                         const OutputFormat& format,
                                         const Description& description);

  virtual ~RowFile() = default;

  virtual const GrowingFile& file() const = 0;
  virtual Count most_row_bytes() const = 0;

  // Writes those results behind `rows` rows. Readers need not see them before `count`.
  virtual void write(Loan& loan, Range results, Count rows) = 0;
  virtual void count(Count rows) = 0;

  // After a failure: the file is to have the rows and the size that it had before.
  virtual void take_back(Count rows, Count bytes) = 0;

  // For a format that is drawn anew. The file may have been renamed since it was created.
  virtual void redraw(const std::filesystem::path& /*path*/, Count /*rows*/) {}

  // Another program has emptied the file. It is made to open again, if the format allows.
  virtual void restore(Count /*rows*/) {}
};

}  // namespace spectrad
