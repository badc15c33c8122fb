// The .npy file of weights that lies beside a file of results, row for row. `ResultFile` owns it,
// and its calls throw std::system_error.
#pragma once

#include "daemon/formats/output_format.hpp"
#include "daemon/io/file/growing_file.hpp"
#include "daemon/io/loan.hpp"

namespace spectrad {

// "psd.weights.npy" for "psd.npy", and "psd.fil.weights.npy" for "psd.fil".
std::filesystem::path weights_path(std::filesystem::path results);

class WeightsFile {
 public:
  WeightsFile(const std::filesystem::path& results, const Description& description);

  const GrowingFile& file() const { return file_; }
  Count row_bytes() const { return encoding_->most_row_bytes(); }

  // Appends the weights of those results to the file's first `rows`.
  void append(Loan& loan, Range results, Count rows);
  void cut_back(Count rows);

 private:
  std::unique_ptr<Encoding> encoding_;
  GrowingFile file_;
};

}  // namespace spectrad
