#include "daemon/formats/tiff/page_plan.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "daemon/formats/key_values.hpp"
#include "daemon/formats/xml.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count most_stated_pages = Count{1} << 31;

// Pages that go through `channels` after every `run` pages of one channel.
PagePlan with_channels(Count pages, Count channels, Count run, std::string_view writer) {
  if (pages % (channels * run) != 0) {
    throw Refusal(
        fmt::format("{} says that it has {} channels, and its {} are not whole images of them; "
                    "with channels 1, each page is a frame",
                    writer, channels, plural(pages, "page")));
  }
  PagePlan plan{.channels = channels};
  for (Count index = 0; index < pages; ++index) {
    const Count image = index / channels;
    plan.order.push_back((image / run * channels + index % channels) * run + image % run);
  }
  return plan;
}

std::optional<KeyValues> imagej_keys(const TiffNotes& notes) {
  if (!notes.description.starts_with("ImageJ=") && !notes.description.starts_with("SCIFIO="))
    return std::nullopt;
  return KeyValues::assignments(notes.description);
}

PagePlan plan_imagej_pages(const KeyValues& keys, const TiffPage& page, Count pages) {
  const auto size = [&keys](const char* key) { return keys.whole(key, 1, 1, most_stated_pages); };
  const Count channels = size("channels");
  // Some writers count a page's colours as channels.
  if (channels == page.layout.channels && pages == size("slices") * size("frames"))
    return plain_pages(pages);
  const std::string order = lower_case(keys.text("order"));
  if (channels > 1 && !order.empty() && order != "czt" && order != "xyczt")
    throw Refusal("ImageJ's order of its pages is " + in_quotes(order) + "; save it in ImageJ");
  return with_channels(pages, channels, 1, "ImageJ");
}

// The channels that were saved are listed, as in [1;2] or [1 3 4]. Version 3 counts them.
std::optional<Count> scanimage_channels(const TiffNotes& notes) {
  const KeyValues keys = KeyValues::assignments(notes.software + "\n" + notes.description);
  for (const char* key : {"SI.hChannels.channelSave", "scanimage.SI.hChannels.channelSave",
                          "scanimage.SI5.channelsSave", "scanimage.SI4.channelsSave"}) {
    const std::string list = keys.text(key);
    Count numbers = 0;
    for (std::size_t place = 0; (place = list.find_first_of("0123456789", place)) != list.npos;
         place = list.find_first_not_of("0123456789", place)) {
      ++numbers;
    }
    if (numbers > 0) return numbers;
  }
  const Count counted = keys.whole("state.acq.numberOfChannelsSave", 0, 0, 64);
  return counted > 0 ? std::optional(counted) : std::nullopt;
}

// The array that tifffile was given, which it describes as {"shape": [5, 2, 16, 24], "axes":
// "TCYX"}.
struct SavedArray {
  std::vector<Count> shape;  // Without the axes of a page.
  std::string axes;          // A letter for each axis, those of a page too. May be empty.
  Count pages = 1;
  bool is_truncated = false;
};

// None for another description, or for one that does not fit the pages, as after they were cropped.
std::optional<SavedArray> saved_array(const std::string& description, const TiffPage& page) try {
  if (!description.starts_with('{')) return std::nullopt;
  const auto json = nlohmann::json::parse(description);
  SavedArray array{json.at("shape").get<std::vector<Count>>(), json.value("axes", ""), 1,
                   json.value("truncated", false)};
  if (array.axes.size() != array.shape.size()) array.axes.clear();
  Count rest = page.height * page.width * page.layout.channels;
  for (; rest > 1; array.shape.pop_back()) {
    if (array.shape.empty() || array.shape.back() < 1 || rest % array.shape.back() != 0)
      return std::nullopt;
    rest /= array.shape.back();
  }
  for (const Count size : array.shape) {
    if (size < 1 || size > most_stated_pages / array.pages) return std::nullopt;
    array.pages *= size;
  }
  return array;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

PagePlan plan_tifffile_pages(const TiffNotes& notes, const SavedArray& array, const TiffPage& page,
                             Count pages) {
  const bool has_several_arrays = notes.series_shapes.size() > 1 || notes.pages > 1;
  for (const std::string& description : notes.series_shapes) {
    const std::optional<SavedArray> other = saved_array(description, page);
    if (other && ((other->is_truncated && has_several_arrays) ||
                  (notes.series_shapes.size() > 1 && other->axes.find('C') != std::string::npos))) {
      throw Refusal("tifffile has saved several arrays in it; save each in a file of its own");
    }
  }
  const std::size_t axis = array.axes.find('C');
  if (axis == std::string::npos) return plain_pages(pages);
  if (axis < array.shape.size()) {
    const Count run = std::accumulate(array.shape.begin() + static_cast<Count>(axis) + 1,
                                      array.shape.end(), Count{1}, std::multiplies<>());
    return with_channels(pages, array.shape[axis], run, "tifffile");
  }
  if (page.layout.channels == 1 && !array.axes.substr(array.shape.size()).starts_with("YX")) {
    throw Refusal(fmt::format("its axes are {}, so its pages are not images; save it with YX last",
                              in_quotes(array.axes)));
  }
  return plain_pages(pages);
}

}  // namespace

PagePlan plain_pages(Count pages) {
  return with_channels(pages, 1, 1, "");
}

Count stated_pages(const TiffNotes& notes, const TiffPage& page) {
  if (const std::optional<KeyValues> keys = imagej_keys(notes)) {
    const Count images = keys->whole("images", 0, 0, most_stated_pages);
    return images == notes.pages * page.layout.channels && page.planes() > 1 ? notes.pages : images;
  }
  const std::optional<SavedArray> array = saved_array(notes.description, page);
  return array ? array->pages : notes.metamorph_planes;
}

PagePlan plan_pages(const TiffNotes& notes, const TiffPage& page, Count pages,
                    const std::string& name) {
  const std::string& description = notes.description;
  if (begins_as_xml(description) && (description.find("<OME") != std::string::npos ||
                                     description.find(":OME") != std::string::npos))
    return plan_ome_pages(description, page, pages, name);
  if (const std::optional<KeyValues> keys = imagej_keys(notes))
    return plan_imagej_pages(*keys, page, pages);
  if (const std::optional<Count> channels = scanimage_channels(notes))
    return with_channels(pages, *channels, 1, "ScanImage");
  if (const std::optional<SavedArray> array = saved_array(description, page))
    return plan_tifffile_pages(notes, *array, page, pages);
  return plain_pages(pages);
}

}  // namespace spectrad
