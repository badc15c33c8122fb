// Captures of a network. The packets of the format that has most of their bytes are put end to end,
// and are read as a file of that format. All other traffic is left out.
#include <fmt/core.h>

#include "daemon/formats/joined_file.hpp"
#include "daemon/formats/pcap/datagrams.hpp"
#include "daemon/formats/spead/packet.hpp"
#include "daemon/formats/spead/spead.hpp"
#include "daemon/formats/vdif/header.hpp"
#include "daemon/formats/vdif/vdif.hpp"
#include "daemon/formats/vita49/packet.hpp"
#include "daemon/formats/vita49/vita49.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Each of these returns the part of a datagram that is packets of its format. It is usually empty.

Range spead_within(std::string_view datagram) {
  const Count length = spead::Packet::length_of(std::as_bytes(std::span(datagram))).value_or(0);
  return {0, length <= std::ssize(datagram) ? length : 0};
}

// VDIF's transport protocol puts a count of 8 bytes before each frame.
Range vdif_within(std::string_view datagram) {
  for (const std::size_t first : {0, 8}) {
    if (datagram.size() < first + 40) break;
    const Count length = VdifHeader(datagram.substr(first)).frame_bytes;
    if (first + length == datagram.size()) return {static_cast<Count>(first), length};
  }
  return {};
}

Range vita49_within(std::string_view datagram) {
  std::span<const std::byte> rest = std::as_bytes(std::span(datagram));
  while (!rest.empty()) {
    if (!vita49::take_packet(rest)) return {};
  }
  return {0, std::ssize(datagram)};
}

struct Traffic {
  FileKind kind;
  Range (*within)(std::string_view datagram);
  std::vector<Range> stretches;
  Count bytes = 0;

  void add(const std::vector<Range>& pieces, Range part) {
    bytes += part.count;
    Count offset = 0;
    for (const Range& piece : pieces) {
      const Count first = std::max(offset, part.first);
      const Count end = std::min(offset + piece.count, part.end());
      if (end > first) stretches.push_back({piece.first + first - offset, end - first});
      offset += piece.count;
    }
  }
};

bool is_pcap(std::string_view beginning) {
  return magic({"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d",
                "\n\r\r\n"})(beginning);
}

SampleFile open_pcap(const StoredFile& stored, const FileOptions& options) {
  if (!is_pcap(stored.beginning(4))) throw Refusal("it does not begin as pcap or pcapng does");
  std::array all{Traffic{spead_kind(), spead_within}, Traffic{vdif_kind(), vdif_within},
                 Traffic{vita49_kind(), vita49_within}};
  const CapturedDatagrams found = visit_datagrams(stored, [&](const std::vector<Range>& pieces) {
    std::string datagram;
    for (const Range& piece : pieces) datagram += stored.text(piece);
    for (Traffic& traffic : all) traffic.add(pieces, traffic.within(datagram));
  });
  if (found.cut_short > 0) {
    throw Refusal(fmt::format("the ends of {} were not captured; capture again with tcpdump -s 0",
                              plural(found.cut_short, "packet")));
  }
  Traffic& most = *std::ranges::max_element(all, {}, &Traffic::bytes);
  if (most.bytes == 0)
    throw Refusal("it is a pcap file with no UDP packets of VITA 49, SPEAD or VDIF");
  SampleFile file = most.kind.open(joined(stored, std::move(most.stretches)), options);
  file.kind = fmt::format("pcap of {}", most.kind.name);
  if (found.unread_bytes > 0)
    file.warnings.push_back(fmt::format("its last {} are not a whole record, and go unused",
                                        plural(found.unread_bytes, "byte")));
  return file;
}

}  // namespace

FileFormat pcap_format() {
  return {{{"a packet capture (pcap)", ".pcap .pcapng", is_pcap, open_pcap}}};
}

}  // namespace spectrad
