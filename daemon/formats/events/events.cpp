// A file of events, with a line of JSON for each. It is the same as the notes beside any other
// output file, so it has no rows and needs no encoding. By choice, small results are lines too.
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/result_values.hpp"

namespace spectrad {
namespace {

constexpr Count most_noted_values = 16384;

std::optional<std::string> lacks_events(const Description& description) {
  if (description.has_events) return std::nullopt;
  return "events: end the stages with detect, or give values: true (or --values) for the results";
}

}  // namespace

FileFormat events_format() {
  return {.outputs = {{.extension = ".jsonl",
                       .lacks = lacks_events,
                       .usual_stages =
                           [](Count /*frames*/) { return std::string("average: 4, db, detect"); }},
                      {.extension = ".jsonl",
                       .lacks =
                           [](const Description& description) {
                             return lacks_few_values(description, most_noted_values);
                           },
                       .usual_stages = [](Count /*frames*/) { return std::string("average: all"); },
                       .notes_values = true,
                       .variant = "values: true"}}};
}

}  // namespace spectrad
