// A compressed file of any other format. It is decompressed as it is read.
#include "daemon/formats/archive.hpp"
#include "daemon/formats/file_format.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

// The mark has only three bytes, so the reserved flags and the level have to fit too.
bool is_gzip(std::string_view beginning) {
  return beginning.size() > 10 && beginning.starts_with("\x1f\x8b\x08") &&
         (beginning[3] & 0xe0) == 0 && (beginning[8] & ~6) == 0;
}

// There is no mark. These are the usual properties, a dictionary's size, and "length unknown".
bool is_lzma(std::string_view beginning) {
  return beginning.starts_with("]\0\0"sv) && word_at(beginning, 1) != 0 &&
         bytes_at(beginning, 5, 9) == "\xff\xff\xff\xff\xff\xff\xff\xff\0"sv;
}

SampleFile open_compressed(const StoredFile& stored, const FileOptions& options) {
  if (stored.is_unpacked()) throw Refusal("it is compressed more than once; unpack it");
  return open_by_kind(decompress(stored), options);
}

}  // namespace

FileFormat compressed_format() {
  FileFormat format{{{"gzip", ".gz .tgz", is_gzip, open_compressed},
                     {"bzip2", ".bz2", both(magic({"BZh"}), magic({"1AY&SY"}, 4)), open_compressed},
                     {"xz", ".xz", magic({"\xfd\x37zXZ"}), open_compressed},
                     {"LZMA", ".lzma", is_lzma, open_compressed},
                     {"zstd", ".zst", magic({"\x28\xb5\x2f\xfd"}), open_compressed},
                     {"LZ4", ".lz4", magic({"\x04\x22\x4d\x18"}), open_compressed}}};
  for (FileKind& kind : format.inputs) kind.is_compression = true;
  return format;
}

}  // namespace spectrad
