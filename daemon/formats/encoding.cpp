#include "daemon/formats/encoding.hpp"

namespace spectrad {
namespace {

class NoRows final : public Encoding {
 public:
  std::string head(Count /*rows*/) const override { return {}; }
  void encode(const Results& /*results*/, Count /*first_row*/, const Write& /*write*/) override {}
  Count most_row_bytes() const override { return 1; }
  bool has_rows() const override { return false; }
};

}  // namespace

std::unique_ptr<Encoding> make_encoding(FileKind kind, const Description& description) {
  switch (kind) {
    case FileKind::filterbank: return encode_filterbank(description);
    case FileKind::rtl_power: return encode_rtl_power(description);
    case FileKind::picture: return encode_picture(description);
    case FileKind::events: return std::make_unique<NoRows>();
    case FileKind::npy: break;
  }
  return encode_npy(description);
}

}  // namespace spectrad
