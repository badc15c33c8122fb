// How samples lie in a stream of bytes: their number type, and how channels take turns.
//
// A sample is one real number, or the two numbers of a complex value. It need not fill whole bytes,
// so nothing outside this file multiplies a count of samples by a size in bytes. Memory is handled
// in granules instead: see `SampleLayout`.
#pragma once

#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// clang-format off
enum class Scalar : std::uint8_t {
  i8, u8, i16, u16, i24, i32, u32, f32, f64,
  i1, u1, i2, u2, i4, u4, i10, u10, i12, u12,  // Packed: they follow each other with no padding.
};
// clang-format on

SPECTRAD_HOST_DEVICE constexpr int bits_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::i1:
    case Scalar::u1: return 1;
    case Scalar::i2:
    case Scalar::u2: return 2;
    case Scalar::i4:
    case Scalar::u4: return 4;
    case Scalar::i8:
    case Scalar::u8: return 8;
    case Scalar::i10:
    case Scalar::u10: return 10;
    case Scalar::i12:
    case Scalar::u12: return 12;
    case Scalar::i16:
    case Scalar::u16: return 16;
    case Scalar::i24: return 24;
    case Scalar::f64: return 64;
    default: return 32;
  }
}

SPECTRAD_HOST_DEVICE constexpr bool is_unsigned(Scalar scalar) {
  switch (scalar) {
    case Scalar::u1:
    case Scalar::u2:
    case Scalar::u4:
    case Scalar::u8:
    case Scalar::u10:
    case Scalar::u12:
    case Scalar::u16:
    case Scalar::u32: return true;
    default: return false;
  }
}

// The integer type of that width, if there is one.
std::optional<Scalar> find_integer(Count bits, bool is_signed);

// The bytes that so many items of `bits` each take, rounded up. Only the result has to fit a Count.
constexpr Count bytes_of_items(Count items, Count bits) {
  return items / 8 * bits + divide_up(items % 8 * bits, 8);
}

struct SampleFormat {
  Scalar scalar = Scalar::f32;
  bool complex = true;
  // For packed numbers it is `bit_order: high`: a byte is filled from its highest bit down.
  bool big_endian = false;

  Count scalar_bits() const { return bits_of(scalar); }
  Count sample_bits() const { return scalar_bits() * (complex ? 2 : 1); }

  // Only for numbers of whole bytes. It throws std::logic_error for others.
  Count scalar_bytes() const;

  // The bytes that so many consecutive samples take, rounded up.
  Count bytes_of(Count samples) const { return bytes_of_items(samples, sample_bits()); }

  // The fewest consecutive samples that fill whole bytes.
  Count byte_step() const { return 8 / std::gcd<Count>(sample_bits(), 8); }

  bool floating() const { return scalar == Scalar::f32 || scalar == Scalar::f64; }
  bool is_packed() const { return scalar_bits() % 8 != 0; }

  // The values of the keys `format` and `bit_order`. The second means something only if packed.
  std::string name() const;
  const char* bit_order() const { return big_endian ? "high" : "low"; }

  // Tells all formats apart: the name, with " low" after it for that order of bits.
  std::string full_name() const;

  // A stored number is (stored - midpoint) / full_scale in units of full scale.
  double midpoint() const;
  double full_scale() const;

  bool operator==(const SampleFormat&) const = default;
};

// Takes SigMF's names and the usual aliases, in any letter case, and the names of packed formats.
// `bit_order` is "high" or "low", and only packed formats heed it.
std::optional<SampleFormat> find_sample_format(std::string_view name,
                                               std::string_view bit_order = "high");
std::vector<std::string> sample_format_names();

// The sizes between which a stream's stored values lie, once they are centred and unless they are
// 0.
struct StoredSizes {
  double least = 0;
  double most = 0;
};

// For integers, or for the `levels` that their codes stand for if there are any.
StoredSizes stored_sizes(const SampleFormat& format, const std::vector<double>& levels);

// Samples are counted per channel here, as a stream's indices are: one sample of the layout is one
// of every channel.
struct SampleLayout {
  SampleFormat format;
  Count channels = 1;
  Count planar = 1;  // The run: samples of one channel before the next begins. 1 when interleaved.

  // If above 1, a sample of one channel is a whole spectrum of so many numbers, and `planar` is 1.
  Count bins = 1;

  Count channel_bits() const { return format.sample_bits() * bins; }
  Count sample_bits() const { return channel_bits() * channels; }

  // A granule is the least that can be received or dropped: the fewest whole runs of every channel
  // that fill whole bytes. Segments begin on granules, and frames may begin inside one.
  Count granule_samples() const {
    return planar * (8 / std::gcd<Count>(planar * sample_bits(), 8));
  }
  Count granule_bytes() const { return bytes_of(granule_samples()); }

  // The bytes that so many samples take. It is exact for whole granules, and else rounded up.
  Count bytes_of(Count samples) const { return bytes_of_items(samples, sample_bits()); }

  // The samples of the whole granules within so many bytes.
  Count samples_in(Count bytes) const { return bytes / granule_bytes() * granule_samples(); }

  // For messages: "sample", "planar round" or "group of 4 packed samples".
  std::string granule_name() const;

  // For rates and estimates, not for positions.
  double bytes_per_sample() const { return static_cast<double>(sample_bits()) / 8; }

  // True if channels can be uploaded apart. Short runs would make a poor copy, and a run that
  // begins inside a byte cannot be copied by itself.
  bool has_long_runs() const {
    return planar % format.byte_step() == 0 && format.bytes_of(planar) >= 4 * KiB;
  }

  // True for interleaved channels that a GPU copies to a row each, before it computes anything.
  bool is_taken_apart() const {
    const Count bits = format.sample_bits();
    return channels > 1 && planar == 1 && bins == 1 &&
           (bits == 8 || bits == 16 || bits == 32 || bits == 64);
  }

  bool operator==(const SampleLayout&) const = default;
};

}  // namespace spectrad
