// OME-TIFF: the XML in the first page says which time, depth and channel each page holds.
#include <fmt/core.h>

#include <map>

#include "daemon/formats/tiff/page_plan.hpp"
#include "daemon/formats/xml.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count largest_ome_size = Count{1} << 31;

[[noreturn]] void refuse_ome(std::string_view fault) {
  throw Refusal(
      fmt::format("its OME description {}; with channels 1, each page is a frame", fault));
}

// A run of pages, from a TiffData element.
struct OmeRun {
  const KeyValues* attributes;
  const XmlElement* file = nullptr;  // The UUID of the file that has them, if it is named.
};

struct OmeImage {
  const KeyValues* pixels;
  std::vector<OmeRun> runs;
};

std::vector<OmeImage> list_images(const std::vector<XmlElement>& elements) {
  std::vector<OmeImage> images;
  for (const XmlElement& element : elements) {
    if (element.name == "BinaryOnly") refuse_ome("is in another file");
    if (element.name == "Pixels") images.push_back({&element.attributes});
    if (images.empty()) continue;
    std::vector<OmeRun>& runs = images.back().runs;
    if (element.name == "TiffData") runs.push_back({&element.attributes});
    if (element.name == "UUID" && !runs.empty()) runs.back().file = &element;
  }
  return images;
}

// Sorts this file's pages by image, time, depth and channel.
class OmePlanes {
 public:
  OmePlanes(const TiffPage& page, Count pages) : colours_(page.layout.channels), pages_(pages) {}

  void add(Count image, const KeyValues& pixels, const KeyValues& run) {
    const std::string order = pixels.text("DimensionOrder");
    if (order.size() != 5 || !order.starts_with("XY") ||
        !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
      refuse_ome("has the DimensionOrder " + in_quotes(order));
    }
    std::map<char, Count> sizes;
    std::map<char, Count> place;
    for (const char axis : order.substr(2)) {
      sizes[axis] = pixels.whole(std::string("Size") + axis, {}, 1, largest_ome_size);
      if (axis == 'C') sizes[axis] = divide_up(sizes[axis], colours_);
      place[axis] = run.whole(std::string("First") + axis, 0, 0, sizes[axis] - 1);
    }
    const Count first = run.whole("IFD", 0, 0, largest_ome_size);
    const Count by_default = run.text("IFD").empty() ? pages_ : 1;
    const Count count = run.whole(
        "PlaneCount", run.whole("NumPlanes", by_default, 0, largest_ome_size), 0, largest_ome_size);
    if (count > pages_ - first)
      refuse_ome(fmt::format("names {} pages, and it has {}", first + count, pages_));
    for (Count page = first; page < first + count; ++page) {
      if (place[order[4]] == sizes[order[4]] || ++used_ > pages_ ||
          !planes_[{image, place['T'], place['Z']}].try_emplace(place['C'], page).second) {
        refuse_ome("has more pages than planes, or names one twice");
      }
      for (std::size_t axis = 2; ++place[order[axis]] == sizes[order[axis]] && axis < 4; ++axis)
        place[order[axis]] = 0;
    }
  }

  PagePlan plan() const {
    if (used_ != pages_)
      refuse_ome(fmt::format("accounts for {} of its {}", used_, plural(pages_, "page")));
    const std::map<Count, Count>& first = planes_.begin()->second;
    PagePlan plan{.channels = std::ssize(first)};
    for (const auto& [image, channels] : planes_) {
      const auto channel_of = [](const auto& entry) { return entry.first; };
      if (!std::ranges::equal(channels, first, {}, channel_of, channel_of))
        refuse_ome("gives its images different channels");
      for (const auto& [channel, page] : channels) plan.order.push_back(page);
    }
    return plan;
  }

 private:
  const Count colours_;
  const Count pages_;
  Count used_ = 0;
  std::map<std::array<Count, 3>, std::map<Count, Count>> planes_;  // The page of each channel.
};

}  // namespace

PagePlan plan_ome_pages(const std::string& xml, const TiffPage& page, Count pages,
                        const std::string& name) {
  const std::vector<XmlElement> elements = read_xml(xml);
  const std::vector<OmeImage> images = list_images(elements);
  std::set<std::string> files;
  for (const XmlElement& element : elements) {
    if (element.name == "UUID") files.insert(element.text + element.attributes.text("FileName"));
  }
  const std::string own_uuid = elements.front().attributes.text("UUID");
  const auto is_here = [&](const XmlElement* file) {
    return file == nullptr || files.size() == 1 ||
           (own_uuid.empty() ? file->attributes.text("FileName") == name
                             : file->text.find(own_uuid) != std::string::npos);
  };

  OmePlanes planes(page, pages);
  for (Count index = 0; index < std::ssize(images); ++index) {
    const OmeImage& image = images[index];
    if (image.runs.empty() && images.size() == 1) planes.add(index, *image.pixels, {});
    for (const OmeRun& run : image.runs) {
      if (is_here(run.file)) planes.add(index, *image.pixels, *run.attributes);
    }
  }
  PagePlan plan = planes.plan();
  if (files.size() > 1) {
    plan.warnings.push_back(fmt::format(
        "it is one of {} files of an OME data set, and gives only its own pages", files.size()));
  }
  return plan;
}

}  // namespace spectrad
