// The pages of a TIFF through libtiff, decoded a band of rows at a time.
#pragma once

#include <tiffio.h>

#include <set>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

struct TiffPage {
  Count height = 0;
  Count width = 0;
  SampleLayout layout;           // As it is given out. Its channels are the page's colours.
  Count bits = 0;                // Of a stored value. Up to 15 are unpacked to whole bytes.
  bool has_half_floats = false;  // Then it is given out as 16 bits, and still has to be widened.

  Count planes() const { return layout.planar > 1 ? layout.channels : 1; }
  Count stored_bytes(Count columns) const {
    return divide_up(columns * bits * layout.channels / planes(), 8);
  }
  bool operator==(const TiffPage&) const = default;
};

// What a TIFF's tags say beyond its pixels.
struct TiffNotes {
  Count pages = 0;  // That it lists, without thumbnails.
  std::string description;
  std::string software;
  std::set<std::string> series_shapes;  // The different descriptions that tifffile has given pages.
  Count metamorph_planes = 0;
  bool has_palette = false;
};

class TiffPages final : public DecodedRecording {
 public:
  explicit TiffPages(StoredFile file);  // Throws Refusal.

  const TiffPage& page() const { return page_; }
  const TiffNotes& notes() const { return notes_; }

  // The file lists one page, and its pixels are followed by those of the others, so many in all.
  void add_unlisted_pages(Count pages);

  // The pages to give out, by their places in the file.
  void choose(std::vector<Count> order) { order_ = std::move(order); }

  std::string name() const override { return file_.name(); }
  std::optional<Count> size() const override;

 private:
  template <class Value>
  Value tag(std::uint32_t name) const;
  std::string text_tag(std::uint32_t name) const;
  TiffPage describe_page() const;
  void list_pages();

  std::span<const std::byte> decode() override;
  void restart() override { rows_ = 0; }
  bool read_band(Count page, std::uint16_t plane, std::uint32_t row);
  bool read_tiles(std::uint16_t plane, std::uint32_t row);
  void read_unlisted_band(Count page, std::uint16_t plane, std::uint32_t row);

  const StoredFile file_;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  TiffPage page_;
  TiffNotes notes_;
  std::vector<std::uint64_t> directories_;  // The offset of each listed page's.
  std::optional<Count> unlisted_from_;      // Where the pixels begin, if pages are not listed.
  std::vector<Count> order_;
  Count rows_ = 0;  // That have been given out, in all planes and pages.
  std::vector<std::byte> band_;
  std::vector<std::byte> unpacked_;
};

}  // namespace spectrad
