#include "daemon/io/file/weights_file.hpp"

#include <algorithm>

namespace spectrad {

std::filesystem::path weights_path(std::filesystem::path results) {
  if (results.extension() == ".npy") results.replace_extension();
  return results += ".weights.npy";
}

WeightsFile::WeightsFile(const std::filesystem::path& results, const Description& description)
    : encoding_(find_output_format("weights.npy")->make_encoding(description.of_weights())),
      file_(weights_path(results)) {}

void WeightsFile::append(Loan& loan, Range results, Count rows) {
  const std::string head = encoding_->head(rows + results.count);
  if (file_.bytes() == 0) {
    const std::string empty = encoding_->head(0);
    file_.append(std::as_bytes(std::span(empty)));
  }
  const Range all{loan.weights_offset() + results.first * row_bytes(), results.count * row_bytes()};
  std::vector<std::byte> room(std::min(256 * KiB, all.count));
  for (Count offset = all.first; offset < all.end(); offset += std::ssize(room)) {
    const std::span copy = std::span(room).first(std::min(std::ssize(room), all.end() - offset));
    loan.read(offset, copy);
    file_.append(copy);
  }
  file_.overwrite(std::as_bytes(std::span(head)), 0);
}

void WeightsFile::cut_back(Count rows) {
  const std::string head = encoding_->head(rows);
  if (rows > 0) file_.overwrite(std::as_bytes(std::span(head)), 0);
  file_.cut_back(rows > 0 ? std::ssize(head) + rows * row_bytes() : 0);
}

}  // namespace spectrad
