#include "daemon/output/formats/encoding.hpp"

namespace spectrad {

std::unique_ptr<Encoding> make_encoding(FileKind kind, const Description& description) {
  switch (kind) {
    case FileKind::filterbank: return encode_filterbank(description);
    case FileKind::rtl_power: return encode_rtl_power(description);
    case FileKind::picture: return encode_picture(description);
    case FileKind::npy: break;
  }
  return encode_npy(description);
}

}  // namespace spectrad
