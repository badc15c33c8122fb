#include "daemon/formats/decoded.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

namespace spectrad {
namespace {

class Converted final : public DecodedRecording {
 public:
  Converted(std::shared_ptr<Recording> source, Conversion conversion)
      : source_(std::move(source)), conversion_(std::move(conversion)) {}

  std::string name() const override { return source_->name(); }
  std::optional<Count> size() const override {
    return source_->size().value_or(0) / conversion_.from_bytes * conversion_.to_bytes;
  }
  std::optional<Timestamp> time() const override { return source_->time(); }

 private:
  std::span<const std::byte> decode() override {
    from_.resize(round_up(256 * KiB, conversion_.from_bytes));
    std::span<std::byte> room = from_;
    while (const std::optional<Count> bytes = room.empty() ? std::nullopt : source_->read(room))
      room = room.subspan(*bytes);
    const Count blocks = (std::ssize(from_) - std::ssize(room)) / conversion_.from_bytes;
    to_.resize(blocks * conversion_.to_bytes);
    conversion_.apply(std::span(from_).first(blocks * conversion_.from_bytes), to_);
    return to_;
  }

  void restart() override { source_->rewind(); }

  const std::shared_ptr<Recording> source_;
  const Conversion conversion_;
  std::vector<std::byte> from_;
  std::vector<std::byte> to_;
};

float widen_half(std::uint16_t half) {
  // In a float's places, the half's exponent and fraction give its value over 2^112.
  const std::uint32_t moved = (half & 0x7fffU) << 13;
  const bool is_finite = (half & 0x7c00) != 0x7c00;
  const float size = is_finite ? std::bit_cast<float>(moved) * 0x1p112F
                               : std::bit_cast<float>(moved | 0x7f800000U);
  return (half & 0x8000) != 0 ? -size : size;
}

}  // namespace

std::optional<Count> DecodedRecording::read(std::span<std::byte> room) try {
  if (unread_.empty()) unread_ = decode();
  if (unread_.empty()) return std::nullopt;
  const std::size_t bytes = std::min(room.size(), unread_.size());
  std::memcpy(room.data(), unread_.data(), bytes);
  unread_ = unread_.subspan(bytes);
  return bytes;
} catch (const DecodingError& error) {
  throw Refusal(fmt::format("cannot read {}: {}", name(), error.what()));
}

void DecodedRecording::rewind() {
  unread_ = {};
  restart();
}

std::shared_ptr<Recording> converted(std::shared_ptr<Recording> source, Conversion conversion) {
  return std::make_shared<Converted>(std::move(source), std::move(conversion));
}

Conversion from_offset_binary(const SampleFormat& format) {
  const std::size_t bytes = format.scalar_bytes();
  const std::size_t highest = format.big_endian ? 0 : bytes - 1;
  return {format.scalar_bytes(), format.scalar_bytes(),
          [bytes, highest](std::span<const std::byte> from, std::span<std::byte> to) {
            std::ranges::copy(from, to.begin());
            for (std::size_t index = highest; index < to.size(); index += bytes)
              to[index] ^= std::byte{0x80};
          }};
}

Conversion from_half_floats(bool big_endian) {
  return each_value<std::uint16_t>([big_endian](std::uint16_t half) {
    return widen_half(big_endian ? __builtin_bswap16(half) : half);
  });
}

}  // namespace spectrad
