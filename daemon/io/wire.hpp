// The lines of JSON that readers get, and that stand beside a file. Each ends with its newline.
#pragma once

#include <string>

#include "daemon/engine/delivery.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad::wire {

// `first_sample` is where it has taken the place of another.
std::string line(const Description& description, std::optional<SampleIndex> first_sample = {});
std::string line(const Delivery& delivery);  // Events have one each.
std::string line(const Event& event);
std::string weights_line(const Results& results);  // It follows their payload.

// A `data` line for each result, which has its values as numbers. `payload` holds them all.
std::string value_lines(const Description& description, const Results& results,
                        std::span<const std::byte> payload);

// For the readers of an output with `keep`. docs/reference/results.md says when each comes.
std::string position_line(const std::string& run, std::optional<SampleIndex> next_sample);
constexpr std::string_view resumed_line = "{\"type\":\"resumed\"}\n";
constexpr std::string_view goodbye_line = "{\"type\":\"goodbye\"}\n";

// All that a reader of bare payloads has to know to take them apart.
std::string raw_form(const Description& description);

// For a file, whose rows have no line each. `row` is the next to be written.
std::string segment_line(const Results& first, Count row);
std::string file_line(const Gap& gap, Count row);
std::string file_line(const SegmentEnd& end, Count row, Count last_frames);

}  // namespace spectrad::wire
