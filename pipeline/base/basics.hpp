// The few words that every other file speaks: counts, ranges, and the refusal of bad input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#ifdef __CUDACC__
#define SPECTRAD_HOST_DEVICE __host__ __device__
#else
#define SPECTRAD_HOST_DEVICE
#endif

namespace spectrad {

// A number of samples, frames, channels or bytes. Signed, so that differences need no care.
using Count = std::int64_t;

// Counts per channel from 0, over a stream's whole life.
using SampleIndex = std::int64_t;

constexpr Count KiB = 1024;
constexpr Count MiB = 1024 * KiB;
constexpr Count GiB = 1024 * MiB;

struct Range {
  Count first = 0;
  Count count = 0;

  constexpr Count end() const { return first + count; }

  bool operator==(const Range&) const = default;
};

SPECTRAD_HOST_DEVICE constexpr Count divide_up(Count value, Count divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr Count round_up(Count value, Count step) {
  return divide_up(value, step) * step;
}

constexpr Count round_down(Count value, Count step) {
  return value / step * step;
}

// What the user asked for cannot be done. The message says why, and the program exits with 2.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace spectrad
