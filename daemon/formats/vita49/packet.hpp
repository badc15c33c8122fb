// Takes apart the packets of VITA 49, and so of DIFI.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/base/clock.hpp"
#include "pipeline/base/timestamp.hpp"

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
  std::optional<double> samples_since(const Stamp& earlier, double sample_rate) const {
    if (kind == Fraction::none || kind != earlier.kind || epoch != earlier.epoch)
      return std::nullopt;
    const auto fractions =
        static_cast<double>(static_cast<std::int64_t>(fraction - earlier.fraction));
    const auto whole = static_cast<double>(seconds - earlier.seconds);
    if (kind == Fraction::free_running) return fractions;
    return kind == Fraction::samples ? whole * sample_rate + fractions
                                     : (whole + fractions * 1e-12) * sample_rate;
  }

  std::optional<Timestamp> utc(double sample_rate) const;
};

struct PayloadFormat {
  int bits = 16;
  bool complex = true;
  bool floating = false;
  bool is_plain = true;  // Signed or IEEE numbers, end to end, with no tags.
  // It gives the size of I and Q together as that of a packing field. gr-difi does so, against the
  // standard, and it also keeps the byte order of its host.
  bool is_paired = false;

  static PayloadFormat read(std::uint64_t field);
};

// The state of the receiver, from a data packet's trailer or from a context packet.
struct Indicators {
  std::optional<bool> inverted;  // The spectrum is turned over.
  bool sample_loss = false;
  bool over_range = false;

  bool operator==(const Indicators&) const = default;
};

// What a context packet says. What it leaves out stays as it was.
struct Context {
  std::optional<double> sample_rate;
  std::optional<double> rf_frequency;  // With its offset. The receiver has moved this frequency
  std::optional<double> if_frequency;  // to this one.
  std::optional<std::uint64_t> format_field;

  std::optional<PayloadFormat> format() const {
    return format_field ? std::optional(PayloadFormat::read(*format_field)) : std::nullopt;
  }
  bool operator==(const Context&) const = default;
};

struct Packet {
  enum class Kind { data, spectrum, context, other };

  Kind kind = Kind::other;
  std::span<const std::byte> bytes;    // All of it.
  std::shared_ptr<const void> memory;  // That they lie in.
  bool has_own_memory = false;
  Instant arrived;
  std::size_t digest = 0;  // It tells a copy from another packet.
  std::uint32_t stream_id = 0;
  int counter = 0;
  Stamp stamp;
  Count payload_offset = 0;
  Count payload_bits = 0;
  bool is_valid = true;  // By its trailer.
  Indicators indicators;
  Context context;
  Count file_offset = 0;  // Of its bytes, if they come from a file.
  Count arrival = 0;      // Its place among the packets of its stream, as they came.

  std::span<const std::byte> payload() const {
    return bytes.subspan(payload_offset, divide_up(payload_bits, 8));
  }

  void copy_to_own_memory();
};

// Takes the first packet off a datagram, and leaves its bytes in place. None if it does not begin
// with one.
std::optional<Packet> take_packet(std::span<const std::byte>& datagram);

// None unless the bytes begin as a data packet with a stream id does. They need not be whole.
std::optional<std::uint32_t> stream_id_of_data(std::span<const std::byte> bytes);

// Signed numbers of up to 16 bits, as big-endian ones of 16 that have the same share of full scale.
void widen(std::span<const std::byte> packed, int bits, Count numbers,
           std::vector<std::byte>& wide);

}  // namespace spectrad::vita49
