// NumPy's array file.
#include <fmt/format.h>

#include "daemon/formats/encoding.hpp"

namespace spectrad {
namespace {

// Room for any shape, so that the header never moves the data.
constexpr Count header_bytes = 192;

class NpyEncoding final : public Encoding {
 public:
  explicit NpyEncoding(Description description) : description_(std::move(description)) {}

  std::string head(Count rows) const override {
    std::string header("\x93NUMPY\x01\x00", 8);
    header += {static_cast<char>(header_bytes - 10), '\0'};
    header += fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                          description_.dtype(), rows, fmt::join(description_.shape(), ", "));
    header.resize(header_bytes - 1, ' ');
    return header + '\n';
  }

  void encode(const Results& results, Count /*first_row*/, const Write& write) override {
    for (const auto& piece : results.payload) write(piece);
  }

  Count most_row_bytes() const override { return description_.result_bytes(); }
  bool is_verbatim() const override { return true; }

 private:
  const Description description_;
};

}  // namespace

std::unique_ptr<Encoding> encode_npy(const Description& description) {
  return std::make_unique<NpyEncoding>(description);
}

}  // namespace spectrad
