// TIFF images and stacks, decoded a band of rows at a time.
#include <fmt/core.h>
#include <tiffio.h>

#include <cstring>

#include "config/files/kinds.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr Count largest_band = 2 * GiB;

// By SampleFormat and BitsPerSample.
const std::map<std::pair<int, int>, SampleFormat> pixel_types{
    {{SAMPLEFORMAT_UINT, 8}, {Scalar::u8, false}},
    {{SAMPLEFORMAT_INT, 8}, {Scalar::i8, false}},
    {{SAMPLEFORMAT_UINT, 16}, {Scalar::u16, false}},
    {{SAMPLEFORMAT_INT, 16}, {Scalar::i16, false}},
    {{SAMPLEFORMAT_UINT, 32}, {Scalar::u32, false}},
    {{SAMPLEFORMAT_INT, 32}, {Scalar::i32, false}},
    {{SAMPLEFORMAT_IEEEFP, 32}, {Scalar::f32, false}},
    {{SAMPLEFORMAT_IEEEFP, 64}, {Scalar::f64, false}},
    {{SAMPLEFORMAT_COMPLEXIEEEFP, 64}, {Scalar::f32, true}},
    {{SAMPLEFORMAT_COMPLEXINT, 32}, {Scalar::i16, true}}};

struct Page {
  Count height = 0;
  Count width = 0;
  SampleLayout layout;

  Count planes() const { return layout.run > 1 ? layout.channels : 1; }
  Count pixel_bytes() const { return layout.sample_bytes() / planes(); }
  bool operator==(const Page&) const = default;
};

class Stack final : public Recording {
 public:
  explicit Stack(const std::filesystem::path& path) : name_(StoredFile(path).name()) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), largest_band);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    tiff_.reset(TIFFOpenExt(path.c_str(), "rm", options.get()));
    if (!tiff_) throw Refusal(error_);
    list_pages();
  }

  const Page& page() const { return page_; }
  Count pages() const { return std::ssize(offsets_); }

  std::string name() const override { return name_; }
  std::optional<Count> size() const override {
    return pages() * page_.height * page_.width * page_.layout.sample_bytes();
  }

  std::optional<Count> read(std::span<std::byte> room) override {
    if (unread_.empty() && rows_ == pages() * page_.planes() * page_.height) return std::nullopt;
    if (unread_.empty() && !decode_band()) {
      throw Refusal(fmt::format("cannot read {}: page {} is damaged or cut short: {}", name_,
                                rows_ / page_.planes() / page_.height + 1, error_));
    }
    const std::size_t bytes = std::min(room.size(), unread_.size());
    std::memcpy(room.data(), unread_.data(), bytes);
    unread_ = unread_.subspan(bytes);
    return bytes;
  }

  void rewind() override {
    rows_ = 0;
    unread_ = {};
  }

 private:
  static int keep_message(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format,
                          va_list values) {
    std::array<char, 300> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    if (kept != nullptr) *static_cast<std::string*>(kept) = printable(text.data());
    return 1;
  }

  template <class Value>
  Value tag(std::uint32_t name) const {
    Value value{};
    TIFFGetFieldDefaulted(tiff_.get(), name, &value);
    return value;
  }

  Page describe_page() const {
    const std::pair<int, int> type{tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT),
                                   tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)};
    if (!pixel_types.contains(type))
      throw Refusal(
          fmt::format("its pixels have {} bits in the sample format {}; save them with 8, 16 or 32",
                      type.second, type.first));
    const auto colours = tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
    if (colours == PHOTOMETRIC_PALETTE || colours == PHOTOMETRIC_YCBCR)
      throw Refusal("its pixels are a palette's indices or YCbCr; save it in grey or RGB");
    Page page{tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
              tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
              {pixel_types.at(type), tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)}};
    if (page.height > Count{1} << 20 || page.width > Count{1} << 20)
      throw Refusal("a side of its pages is past the limit of 1048576");
    if (page.layout.channels > 1 &&
        tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE)
      page.layout.run = page.height * page.width;
    return page;
  }

  void list_pages() {
    const auto* described = tag<const char*>(TIFFTAG_IMAGEDESCRIPTION);
    const std::string description = described != nullptr ? described : "";
    error_.clear();
    for (bool more = true; more;) {
      if ((tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
        if (offsets_.empty()) page_ = describe_page();
        if (describe_page() != page_)
          throw Refusal(
              fmt::format("its page {} differs from the first in size or type", pages() + 1));
        offsets_.push_back(TIFFCurrentDirOffset(tiff_.get()));
      }
      more = TIFFLastDirectory(tiff_.get()) == 0;
      if (more && TIFFReadDirectory(tiff_.get()) == 0)
        throw Refusal(fmt::format("it breaks off after page {}: {}", pages(), error_));
    }
    if (offsets_.empty()) throw Refusal("it has only thumbnails");
    // Past 4 GiB, ImageJ lists only the first.
    const std::size_t at =
        description.starts_with("ImageJ=") ? description.find("\nimages=") : std::string::npos;
    if (const Count stated = at != std::string::npos ? std::atoll(description.c_str() + at + 8) : 0;
        stated > pages()) {
      throw Refusal(
          fmt::format("ImageJ says that it has {} images, and it lists {}; save it as BigTIFF",
                      stated, pages()));
    }
  }

  bool decode_band() {
    TIFF* tiff = tiff_.get();
    const auto row = static_cast<std::uint32_t>(rows_ % page_.height);
    const auto plane = static_cast<std::uint16_t>(rows_ / page_.height % page_.planes());
    if (row == 0 && plane == 0 &&
        TIFFSetSubDirectory(tiff, offsets_[rows_ / page_.height / page_.planes()]) == 0)
      return false;
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const Count rows = std::min<Count>(
        page_.height - row, tag<std::uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP));
    const Count row_bytes = page_.width * page_.pixel_bytes();
    if (rows * row_bytes > largest_band || (tiled && TIFFTileSize(tiff) > largest_band)) {
      error_ = "a strip is past the limit of " + format_bytes(largest_band);
      return false;
    }
    band_.resize(rows * row_bytes);
    if (tiled ? !decode_tiles(row, plane, rows)
              : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, row, plane), band_.data(),
                                     std::ssize(band_)) != std::ssize(band_)) {
      return false;
    }
    unread_ = band_;
    rows_ += rows;
    return true;
  }

  bool decode_tiles(std::uint32_t row, std::uint16_t plane, Count rows) {
    const Count width = tag<std::uint32_t>(TIFFTAG_TILEWIDTH);
    const Count pixel = page_.pixel_bytes();
    std::vector<std::byte> tile(TIFFTileSize(tiff_.get()));
    for (Count column = 0; column < page_.width; column += width) {
      if (std::ssize(tile) < rows * width * pixel ||
          TIFFReadTile(tiff_.get(), tile.data(), column, row, 0, plane) != std::ssize(tile))
        return false;
      for (Count within = 0; within < rows; ++within) {
        std::memcpy(&band_[(within * page_.width + column) * pixel], &tile[within * width * pixel],
                    std::min(width, page_.width - column) * pixel);
      }
    }
    return true;
  }

  const std::string name_;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  Page page_;
  std::vector<std::uint64_t> offsets_;
  Count rows_ = 0;  // That have been decoded, in all planes and pages.
  std::vector<std::byte> band_;
  std::span<const std::byte> unread_;
};

}  // namespace

SampleFile open_tiff(const std::filesystem::path& path, const FileOptions& /*options*/) {
  const auto stack = std::make_shared<Stack>(path);
  SampleFile file{{{"counts", "true"}},
                  {stack->pages(), stack->page().height, stack->page().width},
                  2,
                  {stack}};
  file.describe(stack->page().layout);
  return file;
}

}  // namespace spectrad
