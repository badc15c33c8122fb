// A file of events, with a line of JSON for each. It is the same as the notes beside any other
// output file, so it has no rows and needs no encoding.
#include "daemon/formats/file_format.hpp"

namespace spectrad {
namespace {

std::optional<std::string> lacks_events(const Description& description) {
  if (description.has_events) return std::nullopt;
  return "events: end the stages with detect";
}

}  // namespace

FileFormat events_format() {
  return {.outputs = {
              {.extension = ".jsonl", .lacks = lacks_events, .usual_stages = [](Count /*frames*/) {
                 return std::string("average: 4, db, detect");
               }}}};
}

}  // namespace spectrad
