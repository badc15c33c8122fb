#include "daemon/bench/frames.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <numbers>
#include <numeric>

#include "pipeline/base/parallel.hpp"

namespace spectrad {
namespace {

using Complex = std::complex<double>;

constexpr Count probed_columns = 3;
constexpr Count probed_rows = 8;

double number_at(const Workload& workload, Count index) {
  auto mixed = static_cast<std::uint32_t>(index) * 0x9E3779B1U;
  mixed = (mixed ^ (mixed >> 15U)) * 0x85EBCA77U;
  mixed = (mixed ^ (mixed >> 13U)) >> 16U;
  if (workload.format.scalar == Scalar::i8) return static_cast<std::int8_t>(mixed);
  return static_cast<double>(mixed) - (workload.format.floating() ? 32768 : 0);
}

Complex twiddle(Count index, Count bin, Count size) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(index * bin % size) /
                             static_cast<double>(size));
}

// The first, the last, and evenly between.
Count spread(Count index, Count count, Count size) {
  return index * (size - 1) / (count - 1);
}

Complex value_in(const Workload& workload, const std::byte* bytes, Count index) {
  const auto real = [&](Count at) -> double {
    return workload.in_double ? reinterpret_cast<const double*>(bytes)[at]
                              : reinterpret_cast<const float*>(bytes)[at];
  };
  return workload.magnitude ? Complex(real(index)) : Complex(real(2 * index), real(2 * index + 1));
}

}  // namespace

Count Workload::samples() const {
  return std::accumulate(shape.begin(), shape.end(), Count{1}, std::multiplies{});
}

Count Workload::bins() const {
  return samples() / shape.back() * last_bins();
}

void Workload::fill(Count offset, std::span<std::byte> room) const {
  const Count width = format.scalar_bytes();
  const Count numbers = frame_bytes() / width;
  Count index = offset / width % numbers;
  for (Count place = 0; place < std::ssize(room) / width; ++place) {
    if (format.floating()) {
      reinterpret_cast<float*>(room.data())[place] = static_cast<float>(number_at(*this, index));
    } else if (width == 1) {
      room[place] = static_cast<std::byte>(static_cast<int>(number_at(*this, index)));
    } else {
      reinterpret_cast<std::uint16_t*>(room.data())[place] =
          static_cast<std::uint16_t>(number_at(*this, index));
    }
    if (++index == numbers) index = 0;
  }
}

Reference::Reference(Workload workload)
    : workload_(std::move(workload)), tolerance_(workload_.in_double ? 1e-12 : 1e-5) {
  for (Count channel = 0; channel < workload_.channels; ++channel) add_channel(channel);
}

// One pass over the samples gives a few bins of every row's transform, and those give any bin in
// the same columns.
void Reference::add_channel(Count channel) {
  const Count length = workload_.shape.back();
  const Count rows = workload_.samples() / length;
  const Count parts = workload_.format.complex ? 2 : 1;
  std::vector<std::array<Complex, probed_columns>> twiddles(length);
  std::array<Count, probed_columns> columns{};
  for (Count probe = 0; probe < probed_columns; ++probe) {
    columns.at(probe) = spread(probe, probed_columns, workload_.last_bins());
    for (Count index = 0; index < length; ++index)
      twiddles[index][probe] = twiddle(index, columns.at(probe), length);
  }
  std::vector<std::array<Complex, probed_columns>> row_bins(rows);
  std::vector<double> row_energies(rows);
  in_parallel(rows, [&](Count row) {
    std::array<Complex, probed_columns> sums{};
    double energy = 0;
    for (Count index = 0; index < length; ++index) {
      const Count first = ((channel * rows + row) * length + index) * parts;
      const Complex sample(number_at(workload_, first),
                           parts == 2 ? number_at(workload_, first + 1) : 0);
      energy += sample.real() * sample.real() + sample.imag() * sample.imag();
      for (Count probe = 0; probe < probed_columns; ++probe)
        sums[probe] += sample * twiddles[index][probe];
    }
    row_bins[row] = sums;
    row_energies[row] = energy;
  });
  energies_.push_back(
      static_cast<double>(std::accumulate(row_energies.begin(), row_energies.end(), 0.0L)));

  const Count inner = workload_.shape.size() == 3 ? workload_.shape[1] : 1;
  for (Count probe = 0; probe < std::min(rows, probed_rows); ++probe) {
    const Count bin = spread(probe, probed_rows, rows);
    std::array<Complex, probed_columns> sums{};
    for (Count row = 0; row < rows; ++row) {
      const Complex turn = twiddle(row / inner, bin / inner, rows / inner) *
                           twiddle(row % inner, bin % inner, inner);
      for (Count column = 0; column < probed_columns; ++column)
        sums[column] += row_bins[row][column] * turn;
    }
    for (Count column = 0; column < probed_columns; ++column) {
      places_.push_back((channel * rows + bin) * workload_.last_bins() + columns[column]);
      values_.push_back(workload_.magnitude ? std::abs(sums[column]) : sums[column]);
    }
  }
}

void Reference::verify(const std::vector<Complex>& values) const {
  for (std::size_t index = 0; index < places_.size(); ++index) {
    const double typical = std::sqrt(energies_[places_[index] / workload_.bins()]);
    const double error =
        std::abs(values.at(index) - values_[index]) / std::max(typical, std::abs(values_[index]));
    if (!(error <= tolerance_)) {
      throw std::runtime_error(
          fmt::format("{}: value {} is off by {:.3g}", workload_.name, places_[index], error));
    }
  }
}

void Reference::verify(const Results& results) const {
  const Count count = workload_.bins() * workload_.channels;
  const Count value_bytes = workload_.result_bytes() / count;
  std::vector<const std::byte*> rows;
  for (const auto& piece : results.payload) {
    for (Count offset = 0; offset < std::ssize(piece);
         offset += workload_.last_bins() * value_bytes) {
      rows.push_back(piece.data() + offset);
    }
  }
  const Count length = workload_.last_bins();
  std::vector<Complex> values;
  values.reserve(places_.size());
  for (const Count place : places_)
    values.push_back(value_in(workload_, rows.at(place / length), place % length));
  verify(values);

  std::vector<double> energies(count / length);
  in_parallel(count / length, [&](Count row) {
    double energy = 0;
    for (Count bin = 0; bin < length; ++bin) {
      const Complex value = value_in(workload_, rows[row], bin);
      const bool mirrored =
          !workload_.format.complex && bin != 0 && 2 * bin != workload_.shape.back();
      energy += (value.real() * value.real() + value.imag() * value.imag()) * (mirrored ? 2 : 1);
    }
    energies[row] = energy;
  });
  const long double ratio = std::accumulate(energies.begin(), energies.end(), 0.0L) /
                            std::accumulate(energies_.begin(), energies_.end(), 0.0L) /
                            workload_.samples();
  if (!(std::abs(ratio - 1) <= tolerance_)) {
    throw std::runtime_error(fmt::format("{}: Parseval's sum is off by {:.3g}", workload_.name,
                                         static_cast<double>(ratio - 1)));
  }
}

}  // namespace spectrad
