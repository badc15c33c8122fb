// Eight neighbouring samples are the lanes of a vector, so a frame of N is a column of N / 8
// vectors. Passes over that column transform all its lanes at once, in place (decimation in
// frequency). The last pass turns each eight vectors over, and transforms across the lanes.
#include "pipeline/cpu/vector_fft.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "pipeline/base/vectors.hpp"

namespace spectrad {

struct VectorFft::Call {
  const std::byte* samples;
  const std::byte* next_samples;
  Count sample_bytes;
  const float* window;
  float offset;
  float gain;
  float* real;
  float* imaginary;
  Count vectors;
  const float* turns;       // Those of each pass in turn.
  const float* lane_turns;  // For each vector: its lanes' cosines, and then their sines.
};

namespace {

constexpr Count lanes = 8;

// The first pass leaves eight parts. A cache line between them keeps them out of each other's sets.
constexpr Count padding = 16;

using Floats = float __attribute__((vector_size(32), aligned(4), may_alias));
using Integers = std::int32_t __attribute__((vector_size(32)));

struct Vector {
  Floats real;
  Floats imaginary;

  Vector operator+(const Vector& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  Vector operator-(const Vector& other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  Vector times_minus_i() const { return {imaginary, -real}; }

  template <class Factor>
  Vector times(const Factor& cosine, const Factor& sine) const {
    return {real * cosine - imaginary * sine, real * sine + imaginary * cosine};
  }
};

Floats& at(float* values, Count vector) {
  return reinterpret_cast<Floats*>(values)[vector];
}

const Floats& at(const float* values, Count vector) {
  return reinterpret_cast<const Floats*>(values)[vector];
}

std::array<Vector, 2> transform(const std::array<Vector, 2>& x) {
  return {x[0] + x[1], x[0] - x[1]};
}

std::array<Vector, 4> transform(const std::array<Vector, 4>& x) {
  const Vector even = x[0] + x[2];
  const Vector odd = x[1] + x[3];
  const Vector first = x[0] - x[2];
  const Vector second = (x[1] - x[3]).times_minus_i();
  return {even + odd, first + second, even - odd, first - second};
}

std::array<Vector, 8> transform(const std::array<Vector, 8>& x) {
  const auto eighth_turned = [](const Vector& z) {
    constexpr float half_root = std::numbers::sqrt2_v<float> / 2;
    return Vector{(z.real + z.imaginary) * half_root, (z.imaginary - z.real) * half_root};
  };
  const auto even = transform(std::array{x[0], x[2], x[4], x[6]});
  const auto odd = transform(std::array{x[1], x[3], x[5], x[7]});
  const Vector one = eighth_turned(odd[1]);
  const Vector two = odd[2].times_minus_i();
  const Vector three = eighth_turned(odd[3]).times_minus_i();
  return {even[0] + odd[0], even[1] + one, even[2] + two, even[3] + three,
          even[0] - odd[0], even[1] - one, even[2] - two, even[3] - three};
}

// Stores a butterfly's outputs `step` vectors apart, each but the first with its twiddle.
template <std::size_t radix>
void store_turned(const std::array<Vector, radix>& x, const float* turns, float* real,
                  float* imaginary, Count step) {
#pragma GCC unroll 8
  for (Count part = 0; part < Count{radix}; ++part) {
    const Vector z = part == 0 ? x[0] : x[part].times(turns[2 * part - 2], turns[2 * part - 1]);
    at(real, part * step) = z.real;
    at(imaginary, part * step) = z.imaginary;
  }
}

template <class Stored>
Vector load(const std::byte* samples, Count vector) {
  samples += vector * lanes * 2 * Count{sizeof(Stored)};
  if constexpr (std::is_same_v<Stored, float>) {
    const Floats& low = at(reinterpret_cast<const float*>(samples), 0);
    const Floats& high = at(reinterpret_cast<const float*>(samples), 1);
    const Vector z{__builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14),
                   __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15)};
    const Integers finite = z.real * 0 + z.imaginary * 0 == 0;
    return {finite ? z.real : 0, finite ? z.imaginary : 0};
  } else {
    // Both parts of a sample come as one word, and shifts take them apart.
    constexpr int bits = 8 * sizeof(Stored);
    std::array<std::conditional_t<bits == 8, std::int16_t, std::int32_t>, lanes> pairs;
    std::memcpy(pairs.data(), samples, sizeof(pairs));
    const Integers words{pairs[0], pairs[1], pairs[2], pairs[3],
                         pairs[4], pairs[5], pairs[6], pairs[7]};
    constexpr int mask = std::is_signed_v<Stored> ? -1 : (1 << bits) - 1;
    return {__builtin_convertvector((words << (32 - bits) >> (32 - bits)) & mask, Floats),
            __builtin_convertvector((words >> bits) & mask, Floats)};
  }
}

template <class Stored>
SPECTRAD_VECTORISED void first_pass(const VectorFft::Call& given) {
  const VectorFft::Call call = given;
  const Count step = call.vectors / 8;
  for (Count place = 0; place < step; ++place) {
    std::array<Vector, 8> x;
#pragma GCC unroll 8
    for (Count part = 0; part < 8; ++part) {
      const Vector z = load<Stored>(call.samples, place + part * step);
      const Floats weight = at(call.window, place + part * step) * call.gain;
      const float offset = std::is_unsigned_v<Stored> ? call.offset : 0;
      x[part] = {(z.real - offset) * weight, (z.imaginary - offset) * weight};
    }
    store_turned(transform(x), call.turns + 14 * place, call.real + lanes * place,
                 call.imaginary + lanes * place, step + padding / lanes);
  }
}

// The radix of the pass that begins with parts of so many vectors. The last two have 8.
Count radix_for(Count vectors) {
  const int odd_bits = std::countr_zero<std::uint64_t>(vectors) % 3;
  return odd_bits == 0 ? 8 : 1 << odd_bits;
}

template <std::size_t radix>
void middle_pass(float* real, float* imaginary, Count vectors, const float* turns) {
  const Count step = vectors / Count{radix};
  for (Count place = 0; place < step; ++place, turns += 2 * (radix - 1)) {
    std::array<Vector, radix> x;
#pragma GCC unroll 8
    for (Count part = 0; part < Count{radix}; ++part)
      x[part] = {at(real, place + part * step), at(imaginary, place + part * step)};
    store_turned(transform(x), turns, real + lanes * place, imaginary + lanes * place, step);
  }
}

// Rows become columns. The first two rounds move nothing between the halves of a vector.
void turn_over(std::array<Vector, 8>& x, Floats Vector::*part) {
  std::array<Vector, 8> y;
#pragma GCC unroll 4
  for (int row = 0; row < 8; row += 2) {
    y[row].real = __builtin_shufflevector(x[row].*part, x[row + 1].*part, 0, 8, 1, 9, 4, 12, 5, 13);
    y[row + 1].real =
        __builtin_shufflevector(x[row].*part, x[row + 1].*part, 2, 10, 3, 11, 6, 14, 7, 15);
  }
#pragma GCC unroll 4
  for (int pair = 0; pair < 4; ++pair) {
    const int row = pair / 2 * 4 + pair % 2;
    y[2 * pair].imaginary =
        __builtin_shufflevector(y[row].real, y[row + 2].real, 0, 1, 8, 9, 4, 5, 12, 13);
    y[2 * pair + 1].imaginary =
        __builtin_shufflevector(y[row].real, y[row + 2].real, 2, 3, 10, 11, 6, 7, 14, 15);
  }
#pragma GCC unroll 4
  for (int row = 0; row < 4; ++row) {
    x[row].*part =
        __builtin_shufflevector(y[row].imaginary, y[row + 4].imaginary, 0, 1, 2, 3, 8, 9, 10, 11);
    x[row + 4].*part =
        __builtin_shufflevector(y[row].imaginary, y[row + 4].imaginary, 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

void last_pass(float* real, float* imaginary, const float* lane_turns) {
  std::array<Vector, 8> x;
#pragma GCC unroll 8
  for (Count row = 0; row < 8; ++row) x[row] = {at(real, row), at(imaginary, row)};
  x = transform(x);
#pragma GCC unroll 8
  for (Count row = 0; row < 8; ++row)
    x[row] = x[row].times(at(lane_turns, 2 * row), at(lane_turns, 2 * row + 1));
  turn_over(x, &Vector::real);
  turn_over(x, &Vector::imaginary);
  x = transform(x);
#pragma GCC unroll 8
  for (Count row = 0; row < 8; ++row) {
    at(real, row) = x[row].real;
    at(imaginary, row) = x[row].imaginary;
  }
}

// One part is finished before the next, while it is in the cache. Meanwhile the next frame is
// fetched.
SPECTRAD_VECTORISED void later_passes(const VectorFft::Call& call) {
  const Count all = call.vectors / 8;
  for (Count part = 0; part < 8; ++part) {
    float* real = call.real + part * (lanes * all + padding);
    float* imaginary = call.imaginary + part * (lanes * all + padding);
    const float* turns = call.turns + 14 * all;
    for (Count length = all; length > 8; length /= radix_for(length)) {
      const Count radix = radix_for(length);
      for (Count first = 0; first < lanes * all; first += lanes * length) {
        if (radix == 2) middle_pass<2>(real + first, imaginary + first, length, turns);
        if (radix == 4) middle_pass<4>(real + first, imaginary + first, length, turns);
        if (radix == 8) middle_pass<8>(real + first, imaginary + first, length, turns);
      }
      turns += 2 * (radix - 1) * (length / radix);
    }
    for (Count first = 0; first < lanes * all; first += lanes * 8) {
      const std::byte* ahead = call.next_samples + (part * lanes * all + first) * call.sample_bytes;
      for (Count line = 0; line < call.sample_bytes; ++line)
        __builtin_prefetch(ahead + 64 * line, 0, 2);
      last_pass(real + first, imaginary + first,
                call.lane_turns + 2 * (part * lanes * all + first));
    }
  }
}

double angle_of(Count parts, Count whole) {
  return -2 * std::numbers::pi * static_cast<double>(parts) / static_cast<double>(whole);
}

// The bin of the column's transform that ends up in a vector: its place with the digits reversed.
Count bin_in(Count vector, Count vectors) {
  Count bin = 0;
  for (Count length = vectors, radix = 8; length > 1; radix = radix_for(length)) {
    const Count unit = vectors / length;
    length /= radix;
    bin += vector / length % radix * unit;
  }
  return bin;
}

}  // namespace

bool VectorFft::suits(const Fusion& fusion) {
  const Scalar scalar = fusion.input.format.scalar;
  return has_wide_vectors() && fusion.is_complex() && !fusion.input.has_codes() &&
         (!fusion.input.has_offset || is_unsigned(scalar)) &&
         (fusion.input.format.scalar_bits() <= 16 || scalar == Scalar::f32) &&
         fusion.reduction != Reduction::none && std::has_single_bit<std::uint64_t>(fusion.size) &&
         fusion.size >= 512 && fusion.size <= 131072;
}

VectorFft::VectorFft(const Fusion& fusion, Backend& backend)
    : size_(fusion.size),
      places_(size_ + 8 * padding),
      sample_bytes_(fusion.input.format.bytes_of(1)) {
  with_stored_type(fusion.input.format.scalar, false, [this]<class Stored>(Stored /*type*/) {
    if constexpr (std::is_arithmetic_v<Stored> &&
                  (sizeof(Stored) <= 2 || std::is_same_v<Stored, float>))
      first_pass_ = first_pass<Stored>;
  });
  const Count vectors = size_ / lanes;
  std::vector<double> turns;
  for (Count length = vectors, radix = 8; length > 8; radix = radix_for(length /= radix)) {
    for (Count place = 0; place < length / radix; ++place) {
      for (Count part = 1; part < radix; ++part) {
        const double angle = angle_of(place * part, length);
        turns.insert(turns.end(), {std::cos(angle), std::sin(angle)});
      }
    }
  }
  std::vector<double> lane_turns(2 * size_);
  std::vector<double> bins(size_);
  for (Count vector = 0; vector < vectors; ++vector) {
    const Count bin = bin_in(vector, vectors);
    for (Count lane = 0; lane < lanes; ++lane) {
      lane_turns[2 * lanes * vector + lane] = std::cos(angle_of(lane * bin, size_));
      lane_turns[2 * lanes * vector + lanes + lane] = std::sin(angle_of(lane * bin, size_));
      bins[(round_down(vector, 8) + lane) * lanes + vector % 8] =
          static_cast<double>(bin + lane * vectors);
    }
  }
  turns_ = backend.upload({share(std::move(turns))}, Precision::single);
  lane_turns_ = backend.upload({share(std::move(lane_turns))}, Precision::single);
  bins_ = backend.upload({share(std::move(bins)), DeviceTable::Storage::uint32}, Precision::single);
}

void VectorFft::run(const std::byte* samples, const std::byte* next_samples, const float* window,
                    float offset, float gain, float* real, float* imaginary) const {
  const Call call{samples,
                  next_samples,
                  sample_bytes_,
                  window,
                  offset,
                  gain,
                  real,
                  imaginary,
                  size_ / lanes,
                  reinterpret_cast<const float*>(turns_.get()),
                  reinterpret_cast<const float*>(lane_turns_.get())};
  first_pass_(call);
  later_passes(call);
}

void VectorFft::sort(const float* unsorted, float* sorted) const {
  const auto* bin = reinterpret_cast<const std::uint32_t*>(bins_.get());
  for (Count part = 0; part < 8; ++part, unsorted += padding) {
    for (Count place = 0; place < size_ / 8; ++place) sorted[*bin++] = *unsorted++;
  }
}

}  // namespace spectrad
