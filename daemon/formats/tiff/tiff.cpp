// TIFF images and stacks: a frame for each image, with its channels, in calibrated values.
#include <fmt/core.h>

#include "daemon/formats/file_format.hpp"
#include "daemon/formats/key_values.hpp"
#include "daemon/formats/tiff/page_plan.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::string_view_literals;

// ImageJ's calibration of integer pixels is a function `cf` with coefficients c0, c1 and so on.
// Functions 0 to 3 are polynomials of degree 1 to 4. Signed pixels are stored with c0 = -32768.
void calibrate(const KeyValues& keys, const FileOptions& options, SampleLayout& layout,
               SampleFile& file) {
  const Scalar scalar = layout.format.scalar;
  if (keys.text("cf").empty() || (scalar != Scalar::u8 && scalar != Scalar::u16)) return;
  if (options.as_stored) {
    file.warnings.emplace_back("its values are as stored, without ImageJ's calibration");
    return;
  }
  const Count function = keys.whole("cf", {}, 0, 1000);
  if (function > 3) {
    throw Refusal(
        fmt::format("ImageJ's calibration of it is function {}, and only polynomials are applied; "
                    "convert it to 32 bits in ImageJ, or give counts for the stored values",
                    function));
  }
  std::vector<double> coefficients;
  for (Count power = function + 1; power >= 0; --power) {
    const std::optional<double> value = keys.number(fmt::format("c{}", power));
    if (!value) throw Refusal(fmt::format("ImageJ's calibration of it has no c{}", power));
    coefficients.push_back(*value);
  }
  const auto polynomial = [coefficients](double stored) {
    double value = 0;
    for (const double coefficient : coefficients) value = value * stored + coefficient;
    return static_cast<float>(value);
  };
  file.segments = {converted(file.segments.front(), scalar == Scalar::u8
                                                        ? each_value<std::uint8_t>(polynomial)
                                                        : each_value<std::uint16_t>(polynomial))};
  layout.format.scalar = Scalar::f32;
  if (const std::string unit = keys.text("vunit");
      !unit.empty() && lower_case(unit) != "gray value") {
    // ImageJ writes Latin-1, and a unit goes into JSON.
    const bool is_ascii =
        std::ranges::all_of(unit, [](char one) { return one >= ' ' && one <= '~'; });
    file.keys["unit"] = is_ascii ? unit : "calibrated";
  }
}

// "II*" and a zero are also the samples 18761 and 42. A first directory that lies within the bytes
// at hand has to have a likely number of entries.
bool is_tiff(std::string_view beginning) {
  if (magic({"II+\0\x08\0\0\0"sv, "MM\0+\0\x08\0\0"sv, "MM\0*"sv})(beginning)) return true;
  const std::uint32_t directory = word_at(beginning, 4);
  return beginning.starts_with("II*\0"sv) && directory >= 8 &&
         (word_at(beginning, directory) & 0xffff) < 1000;
}

SampleFile open_tiff(const StoredFile& stored, const FileOptions& options) {
  const auto pages = std::make_shared<TiffPages>(stored);
  const TiffPage& page = pages->page();
  const TiffNotes& notes = pages->notes();
  const Count count = std::max(notes.pages, stated_pages(notes, page));
  if (count > notes.pages) pages->add_unlisted_pages(count);
  PagePlan plan = options.channels == page.layout.channels
                      ? plain_pages(count)
                      : plan_pages(notes, page, count, stored.path().filename());
  pages->choose(std::move(plan.order));

  SampleFile file{{{"counts", "true"}},
                  {count / plan.channels, page.height, page.width},
                  2,
                  {pages},
                  plan.warnings};
  SampleLayout layout = page.layout;
  if (plan.channels > 1) {
    if (layout.channels > 1) {
      throw Refusal(
          fmt::format("it has {0} channels of {1} colours each; save it with grey pages, or with "
                      "channels {1}, each page is a frame",
                      plan.channels, layout.channels));
    }
    layout.channels = plan.channels;
    layout.planar = page.height * page.width;
  }
  if (page.has_half_floats) {
    file.segments = {converted(pages, from_half_floats(false))};
    layout.format.scalar = Scalar::f32;
  }
  if (notes.description.starts_with("ImageJ=")) {
    calibrate(KeyValues::assignments(notes.description), options, layout, file);
  } else if (notes.has_palette) {
    file.warnings.emplace_back("it has a palette; its values are the indices, and not the colours");
  }
  file.describe(layout);
  return file;
}

}  // namespace

FileFormat tiff_format() {
  return {{{"TIFF", ".tif .tiff .btf .tf8 .lsm .stk", is_tiff, open_tiff}}};
}

}  // namespace spectrad
