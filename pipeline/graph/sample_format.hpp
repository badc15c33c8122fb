// How samples lie in a stream of bytes: their number type, and how channels take turns.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

enum class Scalar : std::uint8_t { i8, u8, i16, u16, i24, i32, u32, f32, f64 };

struct SampleFormat {
  Scalar scalar = Scalar::f32;
  bool complex = true;
  bool big_endian = false;

  Count scalar_bytes() const;
  Count bytes() const { return scalar_bytes() * (complex ? 2 : 1); }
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

struct SampleLayout {
  SampleFormat format;
  Count channels = 1;
  Count run = 1;  // Samples of one channel before the next begins: 1 when interleaved.

  Count sample_bytes() const { return format.bytes() * channels; }

  // A granule is one run of every channel: the least that can be received or dropped.
  Count granule_bytes() const { return sample_bytes() * run; }

  // Shorter runs make a poor copy, so their channels are not uploaded apart.
  bool has_long_runs() const { return run * format.bytes() >= 4 * KiB; }

  bool operator==(const SampleLayout&) const = default;
};

}  // namespace spectrad
