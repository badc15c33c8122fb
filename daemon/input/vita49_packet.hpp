// Takes apart the packets of VITA 49, and so of DIFI.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/plan/timestamp.hpp"

namespace spectrad::vita49 {

// The time of a packet's first sample.
struct Stamp {
  enum class Epoch { none, utc, gps, other };
  enum class Fraction { none, samples, picoseconds, free_running };

  Epoch epoch = Epoch::none;
  Fraction kind = Fraction::none;
  std::int64_t seconds = 0;
  std::uint64_t fraction = 0;

  // None unless both tell single samples apart.
  std::optional<double> samples_since(const Stamp& earlier, double sample_rate) const;
  std::optional<Timestamp> utc(double sample_rate) const;
};

struct PayloadFormat {
  int bits = 16;
  bool complex = true;
  bool floating = false;
  bool is_plain = true;  // Signed or IEEE numbers, end to end, with no tags.

  bool operator==(const PayloadFormat&) const = default;
};

struct Context {
  std::optional<double> sample_rate;
  std::optional<double> frequency;
  std::optional<PayloadFormat> format;
  bool reports_loss = false;
};

struct Packet {
  enum class Kind { data, context, other };

  Kind kind = Kind::other;
  std::uint32_t stream_id = 0;
  int counter = 0;
  Stamp stamp;
  std::vector<std::byte> payload;
  Count payload_bits = 0;
  Context context;
};

// Takes the first packet off a datagram. None if it does not begin with one.
std::optional<Packet> take_packet(std::span<const std::byte>& datagram);

// Signed numbers of up to 16 bits, as big-endian ones of 16 that have the same share of full scale.
void widen(std::span<const std::byte> packed, int bits, Count numbers,
           std::vector<std::byte>& wide);

}  // namespace spectrad::vita49
