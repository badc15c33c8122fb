// Finds the UDP datagrams in a capture of tcpdump's or Wireshark's. It reads only the headers, and
// says where the payloads lie, which libpcap does not.
#pragma once

#include "daemon/formats/stored_file.hpp"

namespace spectrad {

struct CapturedDatagrams {
  // Each is given as the stretches of the file that hold its payload: one for each IP fragment.
  using Visit = std::function<void(const std::vector<Range>& payload)>;

  Count cut_short = 0;     // Packets that were longer than the capture's snapshot length.
  Count unread_bytes = 0;  // At the end of the file, where a record is not whole.
};

CapturedDatagrams visit_datagrams(const StoredFile& file, const CapturedDatagrams::Visit& visit);

}  // namespace spectrad
