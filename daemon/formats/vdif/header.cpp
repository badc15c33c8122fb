#include "daemon/formats/vdif/header.hpp"

#include <fmt/core.h>

#include <bit>
#include <chrono>

#include "daemon/formats/signatures.hpp"
#include "pipeline/base/limits.hpp"

namespace spectrad {
namespace {

Count start_of_epoch(Count epoch) {
  using namespace std::chrono;
  const sys_days day =
      year(2000 + static_cast<int>(epoch / 2)) / (epoch % 2 == 0 ? January : July) / 1;
  return duration_cast<seconds>(day.time_since_epoch()).count();
}

}  // namespace

VdifHeader::VdifHeader(std::string_view bytes) {
  const auto field = [bytes](std::size_t word, unsigned first, unsigned count) {
    return Count{word_at(bytes, 4 * word) >> first & ((1U << count) - 1)};
  };
  is_invalid = field(0, 31, 1) == 1;
  header_bytes = field(0, 30, 1) == 1 ? 16 : most_bytes;
  seconds = field(0, 0, 30);
  epoch = field(1, 24, 6);
  number = field(1, 0, 24);
  channels = Count{1} << field(2, 24, 5);
  frame_bytes = 8 * field(2, 0, 24);
  complex = field(3, 31, 1) == 1;
  bits = field(3, 26, 5) + 1;
  thread = field(3, 16, 10);
  station = field(3, 0, 16);
  const Count version = header_bytes == most_bytes ? field(4, 24, 8) : 0;
  if ((version == 1 || version == 3) && field(4, 0, 23) > 0)
    sample_rate = static_cast<double>(field(4, 0, 23)) * (field(4, 23, 1) == 1 ? 1e6 : 1e3) *
                  (complex ? 1 : 2);
}

bool VdifHeader::has_layout_of(const VdifHeader& other) const {
  const auto layout = [](const VdifHeader& one) {
    return std::tie(one.header_bytes, one.epoch, one.channels, one.frame_bytes, one.complex,
                    one.bits, one.station, one.sample_rate);
  };
  return layout(*this) == layout(other);
}

FrameShape VdifHeader::shape() const {
  if (bits > 8 || !std::has_single_bit<std::uint64_t>(bits))
    throw Refusal(
        fmt::format("its samples have {} bits, and VDIF of 1, 2, 4 and 8 can be read", bits));
  const SampleLayout layout{{find_integer(bits, false).value(), complex}, channels};
  const Count payload_bits = 8 * (frame_bytes - header_bytes);
  if (channels > limits::channels || payload_bits <= 0 || payload_bits % layout.sample_bits() != 0)
    throw Refusal(fmt::format("its frames of {} bytes do not hold whole samples of {} channels",
                              frame_bytes, channels));
  return {layout, payload_bits / layout.sample_bits()};
}

std::vector<double> vdif_levels(Count bits) {
  if (bits == 1) return {-1, 1};
  if (bits == 2) return {-vlbi_high_level, -1, 1, vlbi_high_level};
  std::vector<double> all(1 << bits);
  for (std::size_t code = 0; code < all.size(); ++code)
    all[code] = static_cast<double>(code) - (bits == 4 ? 8 : 127.5);
  return all;
}

Timestamp VdifHeader::second() const {
  Timestamp time{start_of_epoch(epoch) + seconds};
  // A leap second came before each of these epochs.
  for (const Count leap : {12, 18, 25, 31, 34}) {
    if (leap > epoch && time.seconds > start_of_epoch(leap)) --time.seconds;
  }
  return time;
}

}  // namespace spectrad
