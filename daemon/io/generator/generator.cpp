#include "daemon/io/generator/generator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <random>

namespace spectrad {
namespace {

using Complex = std::complex<double>;

// Phases are worked out afresh from the sample index for each piece, so errors do not build up.
constexpr Count piece_values = 4096;

Complex turn(long double cycles) {
  return std::polar(1.0, static_cast<double>(2 * std::numbers::pi * (cycles - std::floor(cycles))));
}

// Adds exp(2 pi i (frequency k + slope k^2 / 2)) for k from `first` on.
void add_sweep(std::span<Complex> values, Count first, double frequency, double slope,
               double amplitude) {
  const auto start = static_cast<long double>(first);
  Complex value = amplitude * turn((frequency + slope * start / 2) * start);
  Complex step = turn(frequency + slope * (start + 0.5L));
  const Complex bend = turn(slope);
  for (Complex& sum : values) {
    sum += value;
    value *= step;
    step *= bend;
  }
}

class Generator final : public Recording {
 public:
  Generator(TestSignal signal, const SampleLayout& layout)
      : signal_(std::move(signal)),
        layout_(layout),
        midpoint_(layout.format.midpoint()),
        full_scale_(layout.format.full_scale()),
        random_(signal_.seed) {
    for (const double level : signal_.levels) codes_.emplace_back(level, codes_.size());
    std::ranges::sort(codes_);
  }

  std::string name() const override { return "a test signal"; }

  std::optional<Count> size() const override {
    const Count most = std::numeric_limits<Count>::max() / layout_.bytes_of(1);
    if (!signal_.samples || *signal_.samples > most) return std::nullopt;
    return layout_.bytes_of(*signal_.samples);
  }

  std::optional<Count> read(std::span<std::byte> room) override {
    Count done = 0;
    while (done < std::ssize(room) && (taken_ < std::ssize(piece_) || make_piece())) {
      const Count bytes = std::min(std::ssize(room) - done, std::ssize(piece_) - taken_);
      std::memcpy(room.data() + done, piece_.data() + taken_, bytes);
      done += bytes;
      taken_ += bytes;
    }
    return done > 0 ? std::optional(done) : std::nullopt;
  }

  void rewind() override { *this = Generator(signal_, layout_); }

 private:
  // A piece is some samples of all interleaved channels, or part of one planar channel's run.
  bool make_piece() {
    const bool planar = layout_.planar > 1;
    const Count channels = planar ? 1 : layout_.channels;
    Count count = std::max<Count>(1, piece_values / channels);
    if (planar) count = std::min(count, layout_.planar - next_ % layout_.planar);
    if (signal_.samples) count = std::min(count, *signal_.samples - next_);
    if (count == 0) return false;

    piece_.clear();
    taken_ = 0;
    const bool complex = layout_.format.complex;
    const double deviation = signal_.noise / (complex ? std::numbers::sqrt2 : 1);
    const auto noise = [&] { return deviation == 0 ? 0 : deviation * normal_(random_); };
    for (const Complex& value : clean_samples(count)) {
      for (Count channel = 0; channel < channels; ++channel) {
        append(value.real() + noise());
        if (complex) append(value.imag() + noise());
      }
    }
    next_ += count;
    if (planar && next_ % layout_.planar == 0 && ++runs_ % layout_.channels != 0)
      next_ -= layout_.planar;
    return true;
  }

  std::vector<Complex> clean_samples(Count count) const {
    std::vector<Complex> values(count);
    for (const auto& tone : signal_.tones)
      add_sweep(values, next_, tone.frequency, 0, tone.amplitude);
    for (const auto& chirp : signal_.chirps) {
      const double slope = (chirp.to - chirp.from) / static_cast<double>(chirp.period);
      for (Count done = 0; done < count;) {
        const Count within = (next_ + done) % chirp.period;
        const Count length = std::min(count - done, chirp.period - within);
        add_sweep(std::span(values).subspan(done, length), within, chirp.from, slope,
                  chirp.amplitude);
        done += length;
      }
    }
    return values;
  }

  std::uint64_t code_for(double value) const {
    if (!codes_.empty()) {
      const auto above =
          std::lower_bound(codes_.begin() + 1, codes_.end() - 1, std::pair(value, std::size_t{0}));
      const auto below = above - 1;
      return (value - below->first < above->first - value ? below : above)->second;
    }
    if (layout_.format.scalar == Scalar::f32)
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    if (layout_.format.scalar == Scalar::f64) return std::bit_cast<std::uint64_t>(value);
    const double highest = midpoint_ + full_scale_ - (midpoint_ == 0 ? 1 : 0);
    return std::llrint(
        std::clamp(midpoint_ + value * full_scale_, midpoint_ - full_scale_, highest));
  }

  void append(double value) {
    const SampleFormat& format = layout_.format;
    const std::uint64_t code = code_for(value);
    const Count bits = format.scalar_bits();
    if (format.is_packed()) return append_packed(code & ((1U << bits) - 1));
    for (Count done = 0; done < bits; done += 8)
      piece_.push_back(
          static_cast<std::byte>(code >> (format.big_endian ? bits - 8 - done : done)));
  }

  void append_packed(unsigned code) {
    const bool high_first = layout_.format.big_endian;
    const Count bits = layout_.format.scalar_bits();
    held_ = high_first ? held_ << bits | code : held_ | code << held_bits_;
    for (held_bits_ += bits; held_bits_ >= 8; held_bits_ -= 8) {
      piece_.push_back(static_cast<std::byte>(high_first ? held_ >> (held_bits_ - 8) : held_));
      if (!high_first) held_ >>= 8;
    }
  }

  TestSignal signal_;
  SampleLayout layout_;
  double midpoint_;
  double full_scale_;
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  SampleIndex next_ = 0;
  Count runs_ = 0;
  std::vector<std::byte> piece_;
  Count taken_ = 0;
  std::vector<std::pair<double, std::size_t>>
      codes_;            // Each level with its code, lowest level first.
  unsigned held_ = 0;    // The bits of packed numbers that have not filled a byte yet,
  Count held_bits_ = 0;  // and how many they are.
};

}  // namespace

std::shared_ptr<Recording> make_generator(const TestSignal& signal, const SampleLayout& layout) {
  return std::make_shared<Generator>(signal, layout);
}

}  // namespace spectrad
