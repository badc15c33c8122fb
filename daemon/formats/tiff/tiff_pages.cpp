#include "daemon/formats/tiff/tiff_pages.hpp"

#include <fmt/core.h>

#include <map>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count largest_band = 2 * GiB;
constexpr std::uint32_t metamorph_planes_tag = 33629;  // UIC2, which has an entry for each.

// By SampleFormat and BitsPerSample.
const std::map<std::pair<int, int>, SampleFormat> pixel_types{
    {{SAMPLEFORMAT_UINT, 8}, {Scalar::u8, false}},
    {{SAMPLEFORMAT_INT, 8}, {Scalar::i8, false}},
    {{SAMPLEFORMAT_UINT, 16}, {Scalar::u16, false}},
    {{SAMPLEFORMAT_INT, 16}, {Scalar::i16, false}},
    {{SAMPLEFORMAT_UINT, 32}, {Scalar::u32, false}},
    {{SAMPLEFORMAT_INT, 32}, {Scalar::i32, false}},
    {{SAMPLEFORMAT_IEEEFP, 16}, {Scalar::u16, false}},
    {{SAMPLEFORMAT_IEEEFP, 32}, {Scalar::f32, false}},
    {{SAMPLEFORMAT_IEEEFP, 64}, {Scalar::f64, false}},
    {{SAMPLEFORMAT_COMPLEXIEEEFP, 64}, {Scalar::f32, true}},
    {{SAMPLEFORMAT_COMPLEXIEEEFP, 128}, {Scalar::f64, true}},
    {{SAMPLEFORMAT_COMPLEXINT, 32}, {Scalar::i16, true}}};

int keep_message(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format,
                 va_list values) {
  std::array<char, 300> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  if (kept != nullptr) *static_cast<std::string*>(kept) = printable(text.data());
  return 1;
}

// Values are packed with the highest bit first, and each row begins with a new byte.
void unpack_rows(const TiffPage& page, std::span<const std::byte> packed,
                 std::vector<std::byte>& unpacked) {
  const Count row_bytes = page.stored_bytes(page.width);
  const Count values = page.width * page.layout.channels / page.planes();
  const Scalar scalar = page.layout.format.scalar;
  const int sign = scalar == Scalar::i8 || scalar == Scalar::i16 ? 1 << (page.bits - 1) : 0;
  unpacked.clear();
  for (; !packed.empty(); packed = packed.subspan(row_bytes)) {
    std::uint32_t held = 0;
    Count held_bits = 0;
    for (Count index = 0, next = 0; index < values; ++index) {
      for (; held_bits < page.bits; held_bits += 8)
        held = held << 8 | std::to_integer<std::uint32_t>(packed[next++]);
      held_bits -= page.bits;
      const int value = static_cast<int>(held >> held_bits & ((1U << page.bits) - 1));
      const int extended = (value ^ sign) - sign;
      unpacked.push_back(static_cast<std::byte>(extended));
      if (page.bits > 8) unpacked.push_back(static_cast<std::byte>(extended >> 8));
    }
  }
}

}  // namespace

TiffPages::TiffPages(StoredFile file) : file_(std::move(file)) {
  if (file_.is_unpacked()) throw Refusal("it is a TIFF within a compressed file; unpack it");
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), largest_band);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
  tiff_.reset(TIFFOpenExt(file_.path().c_str(), "rm", options.get()));
  if (!tiff_) throw Refusal(error_);
  list_pages();
}

std::optional<Count> TiffPages::size() const {
  return page_.layout.bytes_of(std::ssize(order_) * page_.height * page_.width);
}

template <class Value>
Value TiffPages::tag(std::uint32_t name) const {
  Value value{};
  TIFFGetFieldDefaulted(tiff_.get(), name, &value);
  return value;
}

std::string TiffPages::text_tag(std::uint32_t name) const {
  const auto* text = tag<const char*>(name);
  return text != nullptr ? text : "";
}

TiffPage TiffPages::describe_page() const {
  const int kind = tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const int bits = tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const bool is_packed = kind != SAMPLEFORMAT_IEEEFP && bits > 0 && bits < 16;
  const auto type = pixel_types.find({kind, is_packed ? round_up(bits, 8) : bits});
  if (type == pixel_types.end()) {
    throw Refusal(fmt::format(
        "its pixels have {} bits in the sample format {}; save them with 8, 16 or 32", bits, kind));
  }
  if (tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR)
    throw Refusal("its pixels are YCbCr; save it in grey or RGB");
  if (tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1)
    throw Refusal("its pages are volumes, by their ImageDepth; save it with a page for each image");
  TiffPage page{tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                {type->second, tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)},
                bits,
                kind == SAMPLEFORMAT_IEEEFP && bits == 16};
  if (page.height > Count{1} << 20 || page.width > Count{1} << 20)
    throw Refusal("a side of its pages is past the limit of 1048576");
  if (page.layout.channels > 1 && tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE)
    page.layout.planar = page.height * page.width;
  return page;
}

void TiffPages::list_pages() {
  TIFF* tiff = tiff_.get();
  notes_.description = text_tag(TIFFTAG_IMAGEDESCRIPTION);
  notes_.software = text_tag(TIFFTAG_SOFTWARE);
  notes_.has_palette = tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE;
  std::uint32_t planes = 0;
  if (void* entries = nullptr; TIFFFindField(tiff, metamorph_planes_tag, TIFF_ANY) != nullptr)
    TIFFGetField(tiff, metamorph_planes_tag, &planes, &entries);
  notes_.metamorph_planes = planes;
  error_.clear();
  for (bool more = true; more;) {
    if ((tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
      if (++notes_.pages == 1) page_ = describe_page();
      if (describe_page() != page_)
        throw Refusal(
            fmt::format("its page {} differs from the first in size or type", notes_.pages));
      directories_.push_back(TIFFCurrentDirOffset(tiff));
      if (std::string text = text_tag(TIFFTAG_IMAGEDESCRIPTION); text.starts_with("{\"shape\""))
        notes_.series_shapes.insert(std::move(text));
    }
    more = TIFFLastDirectory(tiff) == 0;
    if (more && TIFFReadDirectory(tiff) == 0)
      throw Refusal(fmt::format("it breaks off after page {}: {}", notes_.pages, error_));
  }
  if (directories_.empty()) throw Refusal("it has only thumbnails");
}

void TiffPages::add_unlisted_pages(Count pages) {
  TIFF* tiff = tiff_.get();
  const Count page_bytes = page_.planes() * page_.height * page_.stored_bytes(page_.width);
  bool is_plain = notes_.pages == 1 && TIFFSetSubDirectory(tiff, directories_.front()) != 0 &&
                  TIFFIsTiled(tiff) == 0 &&
                  tag<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE;
  for (std::uint32_t strip = 1; is_plain && strip < TIFFNumberOfStrips(tiff); ++strip) {
    is_plain = TIFFGetStrileOffset(tiff, strip) ==
               TIFFGetStrileOffset(tiff, strip - 1) + TIFFGetStrileByteCount(tiff, strip - 1);
  }
  const auto first = static_cast<Count>(TIFFGetStrileOffset(tiff, 0));
  if (!is_plain || first < 0 || pages > (file_.size() - first) / page_bytes) {
    throw Refusal(fmt::format("it says that it has {} images, but it lists {} and is cut short",
                              pages, notes_.pages));
  }
  unlisted_from_ = first;
}

std::span<const std::byte> TiffPages::decode() {
  const Count plane = rows_ / page_.height;  // Counted over all pages.
  if (plane == std::ssize(order_) * page_.planes()) return {};
  const Count page = order_[plane / page_.planes()];
  if (unlisted_from_) {
    read_unlisted_band(page, plane % page_.planes(), rows_ % page_.height);
  } else if (!read_band(page, plane % page_.planes(), rows_ % page_.height)) {
    throw DecodingError(fmt::format("page {} is damaged or cut short: {}", page + 1, error_));
  }
  rows_ += std::ssize(band_) / page_.stored_bytes(page_.width);
  if (page_.bits % 8 == 0) return band_;
  unpack_rows(page_, band_, unpacked_);
  return unpacked_;
}

bool TiffPages::read_band(Count page, std::uint16_t plane, std::uint32_t row) {
  TIFF* tiff = tiff_.get();
  if (row == 0 && plane == 0 && TIFFSetSubDirectory(tiff, directories_[page]) == 0) return false;
  const bool tiled = TIFFIsTiled(tiff) != 0;
  const Count rows = std::min<Count>(
      page_.height - row, tag<std::uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP));
  const Count bytes = rows * page_.stored_bytes(page_.width);
  if (bytes > largest_band || (tiled && TIFFTileSize(tiff) > largest_band)) {
    error_ = "a strip is past the limit of " + format_bytes(largest_band);
    return false;
  }
  band_.resize(bytes);
  return tiled ? read_tiles(plane, row)
               : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, row, plane), band_.data(),
                                      bytes) == bytes;
}

bool TiffPages::read_tiles(std::uint16_t plane, std::uint32_t row) {
  const Count width = tag<std::uint32_t>(TIFFTAG_TILEWIDTH);
  const Count row_bytes = page_.stored_bytes(page_.width);
  const Count tile_row_bytes = page_.stored_bytes(width);
  const Count rows = std::ssize(band_) / row_bytes;
  std::vector<std::byte> tile(TIFFTileSize(tiff_.get()));
  // Packed rows of tiles fit together because a tile's width is a multiple of 16.
  if (std::ssize(tile) < rows * tile_row_bytes || width * page_.bits % 8 != 0) return false;
  for (Count column = 0; column < page_.width; column += width) {
    if (TIFFReadTile(tiff_.get(), tile.data(), column, row, 0, plane) != std::ssize(tile))
      return false;
    const Count first = page_.stored_bytes(column);
    for (Count within = 0; within < rows; ++within) {
      std::memcpy(&band_[within * row_bytes + first], &tile[within * tile_row_bytes],
                  std::min(tile_row_bytes, row_bytes - first));
    }
  }
  return true;
}

void TiffPages::read_unlisted_band(Count page, std::uint16_t plane, std::uint32_t row) try {
  const Count row_bytes = page_.stored_bytes(page_.width);
  band_.resize(std::min(page_.height - row, divide_up(MiB, row_bytes)) * row_bytes);
  const Count rows_before = (page * page_.planes() + plane) * page_.height + row;
  file_.read(unlisted_from_.value_or(0) + rows_before * row_bytes, band_);
  if (TIFFIsByteSwapped(tiff_.get()) == 0 || page_.bits < 16) return;
  const Count width = page_.layout.format.scalar_bytes();
  for (auto value = band_.begin(); value != band_.end(); value += width)
    std::reverse(value, value + width);
} catch (const Refusal& refusal) {
  throw DecodingError(refusal.what());
}

}  // namespace spectrad
