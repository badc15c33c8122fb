// A bound here is the logarithm to base 2 of a size that no value exceeds. It is never negative and
// never falls, so the last one also holds for every step before it.
#include "pipeline/graph/overflow_bound.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "pipeline/graph/program_builder.hpp"

namespace spectrad {
namespace {

constexpr double sum_bits = 16;      // Far more terms than any sum in single precision has.
constexpr double decibel_bits = 14;  // No double has a level of 16384 dB.

// The bound of some numbers, also if they are the parts of complex values.
double bound_of(std::span<const double> numbers) {
  double largest = 0;
  for (const double number : numbers) largest = std::max(largest, std::abs(number));
  return std::log2(std::max(1.0, 2 * largest));
}

double bound_after(const Operation& operation, const Values& table, double bound) {
  switch (operation.kind) {
    case Operation::Kind::power: return 2 * bound;
    case Operation::Kind::scale: return bound + bound_of({&operation.factor, 1});
    case Operation::Kind::multiply: return bound + bound_of(*table);
    case Operation::Kind::subtract: return std::max(bound, bound_of(*table)) + 1;
    case Operation::Kind::decibels: return std::max(bound, decibel_bits);
    case Operation::Kind::round:
    case Operation::Kind::dither_and_round:
      return std::max(bound, bound_of({&operation.offset, 1}));
    case Operation::Kind::real_part:
    case Operation::Kind::magnitude:
    case Operation::Kind::mix_down: break;
  }
  return bound;
}

double bound_after(const Pass& pass, double bound) {
  if (pass.kernel) return std::numeric_limits<double>::infinity();
  if (pass.routine)
    return bound + std::log2(pass.routine->terms) + bound_of({&pass.routine->gain, 1});
  const Sweep& sweep = pass.sweep;
  bound += sweep.detrend ? 1 : 0;
  if (sweep.crosses) bound = 2 * bound + 1;
  for (int index = 0; index < sweep.operation_count; ++index)
    bound = bound_after(sweep.operations[index], pass.tables[index].values, bound);
  return bound + (pass.transforms() ? std::log2(pass.transform.points()) : 0);
}

}  // namespace

bool can_overflow(const RingPlan& stream, const ProductPlan& product) {
  const SampleFormat& format = stream.layout.format;
  if (format.floating()) return true;
  const double largest_stored = stored_sizes(format, stream.levels).most;
  double bound = 0;
  for (const double gain : stream.gains) {
    const double largest = gain * largest_stored;
    bound = std::max(bound, bound_of({&largest, 1}));
  }
  for (const Pass& pass : build_program(product.per_frame)) bound = bound_after(pass, bound);
  if (product.reduces()) {
    bound += sum_bits;
    for (const Pass& pass : build_program(product.per_result)) bound = bound_after(pass, bound);
  }
  return bound >= std::numeric_limits<float>::max_exponent - 1;
}

}  // namespace spectrad
