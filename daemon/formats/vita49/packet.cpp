#include "daemon/formats/vita49/packet.hpp"

#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <cstring>
#include <utility>

namespace spectrad::vita49 {
namespace {

// GPS counts from 6 January 1980, and has been 18 s ahead of UTC since 2017.
constexpr std::int64_t gps_to_utc_seconds = 315'964'800 - 18;

constexpr std::uint32_t bits_of(std::uint64_t word, int highest, int lowest) {
  return static_cast<std::uint32_t>(word >> lowest) & ((1U << (highest - lowest + 1)) - 1);
}

// Past the end it gives zeros, and remembers.
class Words {
 public:
  explicit Words(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::uint64_t take(int count) {
    std::uint64_t value = 0;
    for (; count > 0; --count) {
      if (rest_.size() < 4) {
        overrun_ = true;
        return 0;
      }
      value = value << 32 |
              boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(rest_.data()));
      rest_ = rest_.subspan(4);
    }
    return value;
  }

  std::span<const std::byte> rest() const { return rest_; }
  bool overrun() const { return overrun_; }

 private:
  std::span<const std::byte> rest_;
  bool overrun_ = false;
};

// An indicator counts only if the bit that enables it, 12 places higher, is set.
std::optional<bool> indicator(std::uint64_t word, int bit) {
  if (bits_of(word, bit + 12, bit + 12) == 0) return std::nullopt;
  return bits_of(word, bit, bit) == 1;
}

Indicators read_indicators(std::uint64_t word) {
  return {.inverted = indicator(word, 14),
          .sample_loss = indicator(word, 12) == true,
          .over_range = indicator(word, 13) == true};
}

// The header and the first samples tell packets apart well enough, and cost little.
std::size_t digest_of_start(std::span<const std::byte> packet) {
  using Lanes = std::array<std::uint64_t, 4>;  // Their multiplications do not wait for each other.
  const auto mix = [](std::uint64_t& lane, std::uint64_t word) {
    lane = std::rotl((lane ^ word) * 0x9E3779B97F4A7C15, 29);
  };
  std::span<const std::byte> rest = packet.first(std::min<std::size_t>(packet.size(), 256));
  Lanes lanes{};
  for (Lanes words; rest.size() >= sizeof(words); rest = rest.subspan(sizeof(words))) {
    std::memcpy(words.data(), rest.data(), sizeof(words));
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) mix(lanes[lane], words[lane]);
  }
  std::uint64_t digest = 1;
  for (const std::uint64_t lane : lanes) mix(digest, lane);
  for (Words words(rest); !words.rest().empty();) mix(digest, words.take(1));
  return digest;
}

void read_context(Words& words, Packet& packet) {
  // The fields that the indicator's bits announce, from bit 30 down to bit 15, have so many words.
  constexpr std::array lengths{1, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 1, 1, 2, 1, 2};
  constexpr int if_frequency = 28;
  constexpr int rf_frequency = 27;
  constexpr int rf_offset = 26;
  constexpr int sample_rate = 21;
  constexpr int state = 16;
  constexpr int format = 15;
  constexpr std::uint64_t more_indicators = 0b1000'1110;

  const std::uint64_t present = words.take(1);
  words.take(std::popcount(present & more_indicators));
  std::array<std::uint64_t, 32> fields{};
  for (int bit = 30; bit >= format; --bit) {
    if (bits_of(present, bit, bit) == 1) fields.at(bit) = words.take(lengths.at(30 - bit));
  }
  const auto hertz = [&fields](int bit) {
    return static_cast<double>(static_cast<std::int64_t>(fields.at(bit))) * 0x1p-20;
  };
  packet.indicators = read_indicators(fields[state]);
  Context& context = packet.context;
  if (hertz(sample_rate) > 0) context.sample_rate = hertz(sample_rate);
  if (bits_of(present, if_frequency, if_frequency) == 1) context.if_frequency = hertz(if_frequency);
  if (fields[rf_frequency] != 0) context.rf_frequency = hertz(rf_frequency) + hertz(rf_offset);
  if (fields[format] != 0) context.format_field = fields[format];
}

}  // namespace

PayloadFormat PayloadFormat::read(std::uint64_t field) {
  const std::uint32_t item = bits_of(field, 60, 56);
  const bool floating = item == 14 || item == 15;
  const bool complex = bits_of(field, 62, 61) == 1;
  const std::uint32_t bits = bits_of(field, 37, 32) + 1;
  const std::uint32_t field_bits = bits_of(field, 43, 38) + 1;
  const bool is_paired = complex && field_bits == 2 * bits;
  const bool end_to_end = bits_of(field, 63, 63) == 1 || std::has_single_bit(bits);
  const bool is_plain = (item == 0 || floating) && bits_of(field, 62, 61) < 2 &&
                        bits_of(field, 55, 48) == 0 && end_to_end &&
                        (field_bits == bits || field_bits == 1 || is_paired);
  return {static_cast<int>(bits), complex, floating, is_plain, is_paired};
}

std::optional<Timestamp> Stamp::utc(double sample_rate) const {
  if (epoch == Epoch::none || kind == Fraction::none || kind == Fraction::free_running)
    return std::nullopt;
  const Timestamp whole{seconds + (epoch == Epoch::gps ? gps_to_utc_seconds : 0)};
  return whole.after(static_cast<Count>(std::min(fraction, std::uint64_t{1} << 62)),
                     kind == Fraction::samples ? sample_rate : 1e12);
}

void Packet::copy_to_own_memory() {
  if (std::exchange(has_own_memory, true)) return;
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  bytes = *copy;
  memory = copy;
}

std::optional<Packet> take_packet(std::span<const std::byte>& datagram) {
  const std::uint64_t header = Words(datagram).take(1);
  const std::uint32_t type = bits_of(header, 31, 28);
  const std::size_t size = 4 * std::size_t{bits_of(header, 15, 0)};
  if (size == 0 || size > datagram.size() || type > 7) return std::nullopt;
  Words words(datagram.subspan(4, size - 4));
  Packet packet{.bytes = datagram.first(size),
                .digest = digest_of_start(datagram.first(size)),
                .counter = static_cast<int>(bits_of(header, 19, 16))};
  datagram = datagram.subspan(size);

  if (type != 0 && type != 2) packet.stream_id = words.take(1);
  const std::uint64_t class_id = words.take(bits_of(header, 27, 27) == 1 ? 2 : 0);
  Stamp& stamp = packet.stamp = {static_cast<Stamp::Epoch>(bits_of(header, 23, 22)),
                                 static_cast<Stamp::Fraction>(bits_of(header, 21, 20))};
  if (stamp.epoch != Stamp::Epoch::none) stamp.seconds = static_cast<std::int64_t>(words.take(1));
  if (stamp.kind != Stamp::Fraction::none) stamp.fraction = words.take(2);
  if (type == 4) {
    packet.kind = Packet::Kind::context;
    read_context(words, packet);
  } else if (type <= 1) {
    packet.kind = bits_of(header, 24, 24) == 1 ? Packet::Kind::spectrum : Packet::Kind::data;
    const Count trailer = bits_of(header, 26, 26) == 1 ? 4 : 0;
    const Count bytes = std::ssize(words.rest()) - trailer;
    packet.payload_bits = 8 * bytes - bits_of(class_id, 63, 59);
    if (packet.payload_bits < 0) return std::nullopt;
    packet.payload_offset = static_cast<Count>(size) - std::ssize(words.rest());
    const std::uint64_t flags = Words(words.rest().subspan(bytes)).take(1);
    packet.is_valid = indicator(flags, 18) != false;
    packet.indicators = read_indicators(flags);
  }
  return words.overrun() ? std::nullopt : std::optional(std::move(packet));
}

std::optional<std::uint32_t> stream_id_of_data(std::span<const std::byte> bytes) {
  const std::uint64_t words = Words(bytes).take(2);
  if (bits_of(words, 63, 60) != 1) return std::nullopt;
  return static_cast<std::uint32_t>(words);
}

void widen(std::span<const std::byte> packed, int bits, Count numbers,
           std::vector<std::byte>& wide) {
  wide.resize(2 * numbers);
  std::uint32_t pending = 0;
  int pending_bits = 0;
  auto next = packed.begin();
  for (Count number = 0; number < numbers; ++number) {
    for (; pending_bits < bits; pending_bits += 8)
      pending = pending << 8 | std::to_integer<std::uint32_t>(*next++);
    pending_bits -= bits;
    const std::uint32_t value = pending >> pending_bits << (16 - bits);
    wide[2 * number] = static_cast<std::byte>(value >> 8);
    wide[2 * number + 1] = static_cast<std::byte>(value);
  }
}

}  // namespace spectrad::vita49
