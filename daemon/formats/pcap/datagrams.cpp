#include "daemon/formats/pcap/datagrams.hpp"

#include <fmt/core.h>

#include <map>

namespace spectrad {
namespace {

// Takes the frames of a link apart, and joins IP's fragments.
class UdpFinder {
 public:
  UdpFinder(const StoredFile& file, const CapturedDatagrams::Visit& visit)
      : file_(file), visit_(visit) {}

  void add(Count link_type, Range frame) {
    head_ = file_.text({frame.first, std::min(frame.count, most_head_bytes)});
    const std::optional<Count> start = ip_start(link_type);
    if (!start) return;
    head_.erase(0, *start);
    const Range packet{frame.first + *start, frame.count - *start};
    if (field(0, 1) >> 4 == 4) add_ipv4(packet);
    if (field(0, 1) >> 4 == 6) add_ipv6(packet);
  }

  Count cut_short = 0;

 private:
  static constexpr Count most_head_bytes = 128;
  static constexpr Count udp = 17;
  static constexpr Count udp_header_bytes = 8;

  // Ids are used again after 65536 datagrams, so fragments must not wait that long for the others.
  static constexpr Count most_fragment_age = 4096;

  struct Fragments {
    Count latest = 0;               // The count of fragments when its last one came.
    std::map<Count, Range> pieces;  // By their offsets.
    std::optional<Count> size;
  };

  Count field(Count offset, Count bytes) const {
    Count value = 0;
    for (Count at = offset; at < offset + bytes; ++at)
      value = value << 8 | (at < std::ssize(head_) ? static_cast<unsigned char>(head_[at]) : 0);
    return value;
  }

  // The numbers are those of tcpdump's list of link types.
  std::optional<Count> ip_start(Count link_type) const {
    const auto if_ip = [this](Count type_at, Count start) {
      return field(type_at, 2) == 0x800 || field(type_at, 2) == 0x86dd ? std::optional(start)
                                                                       : std::nullopt;
    };
    switch (link_type) {
      case 0:
      case 108: return 4;  // BSD's and Windows' loopback.
      case 1: {            // Ethernet, with any tags of VLANs.
        Count type_at = 12;
        while (field(type_at, 2) == 0x8100 || field(type_at, 2) == 0x88a8) type_at += 4;
        return if_ip(type_at, type_at + 2);
      }
      case 101:
      case 228:
      case 229: return 0;              // Bare IP.
      case 113: return if_ip(14, 16);  // Linux's "any" device,
      case 276: return if_ip(0, 20);   // in its two versions.
      default:
        throw Refusal(fmt::format(
            "its link type {} is not Ethernet, loopback, bare IP or Linux's any", link_type));
    }
  }

  void add_ipv4(Range packet) {
    if (field(9, 1) != udp) return;
    add_piece(packet, 4 * (field(0, 1) & 15), field(2, 2), 8 * (field(6, 2) & 0x1fff),
              (field(6, 2) & 0x2000) != 0, {{4, 2}, {12, 8}});
  }

  void add_ipv6(Range packet) {
    constexpr Count fragment_header = 44;
    if (field(6, 1) == udp) add_piece(packet, 40, 40 + field(4, 2), 0, false, {});
    if (field(6, 1) != fragment_header || field(40, 1) != udp) return;
    add_piece(packet, 48, 40 + field(4, 2), field(42, 2) & 0xfff8, (field(42, 2) & 1) != 0,
              {{44, 4}, {8, 32}});
  }

  // `naming` has the fields that the fragments of one datagram share.
  void add_piece(Range packet, Count header, Count length, Count offset, bool has_more,
                 std::initializer_list<Range> naming) {
    if (length > packet.count) ++cut_short;
    if (length > packet.count || header < 20 ||
        length <= header + (offset == 0 ? udp_header_bytes : 0))
      return;
    const Range piece{packet.first + header, length - header};
    if (offset == 0 && !has_more) return pass_on({piece});

    std::string name;
    for (const Range& part : naming) name += head_.substr(part.first, part.count);
    if (++fragments_ % most_fragment_age == 0)
      std::erase_if(open_, [this](const auto& one) {
        return fragments_ - one.second.latest > most_fragment_age;
      });
    Fragments& fragments = open_[name];
    fragments.latest = fragments_;
    fragments.pieces[offset] = piece;
    if (!has_more) fragments.size = offset + piece.count;
    if (!fragments.size) return;
    std::vector<Range> pieces;
    Count size = 0;
    for (const auto& [at, each] : fragments.pieces) {
      if (at != size) return;
      pieces.push_back(each);
      size += each.count;
    }
    open_.erase(name);
    pass_on(std::move(pieces));
  }

  void pass_on(std::vector<Range> pieces) const {
    pieces.front() = {pieces.front().first + udp_header_bytes,
                      pieces.front().count - udp_header_bytes};
    visit_(pieces);
  }

  const StoredFile& file_;
  const CapturedDatagrams::Visit& visit_;
  std::string head_;
  std::map<std::string, Fragments> open_;
  Count fragments_ = 0;
};

// These two return where the last whole record ends.
Count read_classic_pcap(const StoredFile& file, UdpFinder& finder) {
  const bool is_big = file.number<std::uint8_t>(0) == 0xa1;
  const Count link_type = file.number<std::uint32_t>(20, is_big) & 0xffff;
  Count offset = 24;
  while (offset + 16 <= file.size()) {
    const Range frame{offset + 16, file.number<std::uint32_t>(offset + 8, is_big)};
    if (frame.end() > file.size()) break;
    finder.add(link_type, frame);
    offset = frame.end();
  }
  return offset;
}

Count read_pcapng(const StoredFile& file, UdpFinder& finder) {
  enum Block : Count { interface = 1, simple_packet = 3, packet = 6, section = 0x0a0d0d0a };
  bool is_big = false;
  std::vector<Count> link_types;
  Count offset = 0;
  const auto word = [&](Count at) {
    return Count{file.number<std::uint32_t>(offset + at, is_big)};
  };
  while (offset + 12 <= file.size()) {
    const Count type = word(0);
    if (type == section) {
      is_big = file.number<std::uint8_t>(offset + 8) == 0x1a;
      link_types.clear();
    }
    const Count length = word(4);
    if (length > file.size() - offset) break;
    const auto need = [&](bool is_sound) {
      if (!is_sound) throw Refusal(fmt::format("its block at byte {} is damaged", offset));
    };
    need(length >= 12 && word(length - 4) == length);
    if (type == interface) link_types.push_back(file.number<std::uint16_t>(offset + 8, is_big));
    if (type == packet) {
      need(length >= 32 && word(8) < std::ssize(link_types) && word(20) <= length - 32);
      finder.add(link_types[word(8)], {offset + 28, word(20)});
    } else if (type == simple_packet) {
      need(length >= 16 && !link_types.empty());
      finder.add(link_types.front(), {offset + 12, std::min(word(8), length - 16)});
    }
    offset += length;
  }
  return offset;
}

}  // namespace

CapturedDatagrams visit_datagrams(const StoredFile& file, const CapturedDatagrams::Visit& visit) {
  UdpFinder finder(file, visit);
  const Count end =
      file.beginning(1) == "\n" ? read_pcapng(file, finder) : read_classic_pcap(file, finder);
  return {finder.cut_short, file.size() - end};
}

}  // namespace spectrad
