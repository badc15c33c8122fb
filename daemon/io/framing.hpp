// The lines of the framed protocol, in both directions. docs/reference/sending.md describes it.
#pragma once

#include <set>
#include <string_view>
#include <variant>

#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad::framing {

constexpr Count longest_line = 4 * KiB;
constexpr Count largest_piece = GiB;  // Or one granule, if that is more.
constexpr SampleIndex last_sample = Count{1} << 62;

struct Data {
  Range samples;
  std::optional<Timestamp> time;
};

struct Missing {
  Range samples;
};

struct End {
  SampleIndex next_sample = 0;
};

struct Resume {
  SampleIndex first_sample = 0;
};

struct Unknown {
  std::string type;  // Empty for a hello, which only a listener with a token has use for.
};

struct Header {
  std::variant<Data, Missing, End, Resume, Unknown> message;
  Count payload_bytes = 0;
  std::string sender;  // Empty if it gives no name.
};

struct Ack {
  std::string run;
  SampleIndex received = 0;
  SampleIndex delivered = 0;
  SampleIndex window = 0;
  std::string sender;        // The name of the last that spoke.
  SampleIndex began_at = 0;  // Where this run took over from one that was interrupted.

  bool operator==(const Ack&) const = default;
};

struct Reply {
  std::optional<Ack> ack;
  std::optional<SampleLayout> layout;  // In a connection's first ack.
  std::string error;
};

// These throw Refusal with the reason.
Header parse_header(std::string_view line, const SampleLayout& layout);
Reply parse_reply(std::string_view line);

std::string line(const Header& header);
std::string line(const Ack& ack, const std::optional<SampleLayout>& layout,
                 const std::set<std::vector<Count>>& frames = {});

}  // namespace spectrad::framing
