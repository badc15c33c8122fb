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

enum class Scalar : std::uint8_t { i8, u8, i16, u16, i24, i32, u32, f32, f64 };

// The bytes that so many items of `bits` each take, rounded up. Only the result has to fit a Count.
constexpr Count bytes_of_items(Count items, Count bits) {
  return items / 8 * bits + divide_up(items % 8 * bits, 8);
}

struct SampleFormat {
  Scalar scalar = Scalar::f32;
  bool complex = true;
  bool big_endian = false;

  Count scalar_bits() const;
  Count sample_bits() const { return scalar_bits() * (complex ? 2 : 1); }

  // Only for numbers of whole bytes. It throws std::logic_error for others.
  Count scalar_bytes() const;

  // The bytes that so many consecutive samples take, rounded up.
  Count bytes_of(Count samples) const { return bytes_of_items(samples, sample_bits()); }

  // The fewest consecutive samples that fill whole bytes.
  Count byte_step() const { return 8 / std::gcd<Count>(sample_bits(), 8); }

  bool floating() const { return scalar == Scalar::f32 || scalar == Scalar::f64; }
  std::string name() const;

  // A stored number is (stored - midpoint) / full_scale in units of full scale.
  double midpoint() const;
  double full_scale() const;

  bool operator==(const SampleFormat&) const = default;
};

// Takes SigMF's names and the usual aliases, in any letter case.
std::optional<SampleFormat> find_sample_format(std::string_view name);
std::vector<std::string> sample_format_names();

// Samples are counted per channel here, as a stream's indices are: one sample of the layout is one
// of every channel.
struct SampleLayout {
  SampleFormat format;
  Count channels = 1;
  Count planar = 1;  // The run: samples of one channel before the next begins. 1 when interleaved.

  Count sample_bits() const { return format.sample_bits() * channels; }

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

  // For rates and estimates, not for positions.
  double bytes_per_sample() const { return static_cast<double>(sample_bits()) / 8; }

  // True if channels can be uploaded apart. Short runs would make a poor copy, and a run that
  // begins inside a byte cannot be copied by itself.
  bool has_long_runs() const {
    return planar % format.byte_step() == 0 && format.bytes_of(planar) >= 4 * KiB;
  }

  bool operator==(const SampleLayout&) const = default;
};

}  // namespace spectrad
