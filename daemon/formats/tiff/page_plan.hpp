// What the pages of a TIFF are: which channel and which image each holds. TIFF itself does not say,
// so each program that writes stacks has a convention of its own. All of this throws Refusal.
#pragma once

#include "daemon/formats/tiff/tiff_pages.hpp"

namespace spectrad {

struct PagePlan {
  // The pages by their places in the file: all channels of one image, then those of the next.
  // Images go through depth first, and then through time.
  std::vector<Count> order;
  Count channels = 1;
  std::vector<std::string> warnings;
};

// How many pages the file says that it has. Some writers list only the first.
Count stated_pages(const TiffNotes& notes, const TiffPage& page);

// `pages` is how many there are, listed or not. `name` is the file's own.
PagePlan plan_pages(const TiffNotes& notes, const TiffPage& page, Count pages,
                    const std::string& name);

// The same for OME-TIFF, whose description is XML.
PagePlan plan_ome_pages(const std::string& xml, const TiffPage& page, Count pages,
                        const std::string& name);

// Each page is an image of one channel, in the file's order.
PagePlan plain_pages(Count pages);

}  // namespace spectrad
