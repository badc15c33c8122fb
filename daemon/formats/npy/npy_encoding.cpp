// Writes results as a NumPy array, whose first axis counts them.
#include <fmt/format.h>

#include "daemon/formats/npy/npy.hpp"

namespace spectrad {
namespace {

// Room for any shape, so that the header never moves the data.
constexpr Count npy_head_bytes = 192;

class NpyEncoding final : public Encoding {
 public:
  explicit NpyEncoding(Description description) : description_(std::move(description)) {}

  std::string head(Count rows) const override {
    std::string header("\x93NUMPY\x01\x00", 8);
    header += {static_cast<char>(npy_head_bytes - 10), '\0'};
    header += fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                          description_.dtype(), rows, fmt::join(description_.shape(), ", "));
    header.resize(npy_head_bytes - 1, ' ');
    return header + '\n';
  }

  void encode(const Rows& results, Count /*first_row*/, const Write& write) override {
    write(results.bytes);
  }

  Count most_row_bytes() const override { return description_.result_bytes(); }

 private:
  const Description description_;
};

}  // namespace

// The head counts only whole rows, so a killed daemon leaves nothing to repair.
OutputFormat npy_output() {
  return {.extension = ".npy",
          .make_encoding = new_encoding<NpyEncoding>,
          .usual_stages = [](Count /*frames*/) { return std::string("average: all"); },
          .is_verbatim = true};
}

}  // namespace spectrad
