// A step that runs a kernel written for it, where sweeps and transforms will not do.
//
// A routine is plain data, so it reaches a worker like the rest of a plan. The worker finds its
// kernel by name, among those that the stages have for that kind of device. The kernel is given a
// RoutineCall (pipeline/device/routine_call.hpp).
#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "pipeline/graph/form.hpp"
#include "pipeline/graph/table.hpp"

namespace spectrad {

struct Routine {
  static constexpr std::size_t most_tables = 4;

  // Value m of a filter's output is made of the `length` inputs from m * `step` on.
  struct Filter {
    Count step = 0;  // 0 if the routine is no filter.
    Count length = 0;

    Count inputs_for(Count outputs) const { return (outputs - 1) * step + length; }
    bool operator==(const Filter&) const = default;
  };

  std::string name;
  std::vector<Count> shape;  // Of what it makes of a frame, in each channel.
  bool complex = false;      // Whether those values are.
  ChannelMap channels;
  std::vector<std::byte> arguments;  // From `pack`.
  std::vector<DeviceTable> tables;

  // If false, its source is always an array [frames, channels, elements] in the product's
  // precision. If true, it can also read the stream's samples as they are stored, or a reduction's
  // sums.
  bool reads_any_source = false;

  // A filter makes one run of values for a batch, [channels, values], which overlapping frames
  // share. Only other filters can come before it.
  Filter filter;

  // True if the filter is a down-converter, whose work a fused kernel can then do. Value m of a
  // band is the sum over k of weights[k] * x[n] * exp(-2 pi j * turn * n / 2^64), where n is the
  // stream's index of input m * `filter.step` + k. It makes `channels.outputs` bands of each
  // channel. Its two tables are the weights, and each band's turn as its low and its high 32 bits.
  bool downconverts = false;

  // If true, it ends a frame's steps, and adds what it makes to the sums of an average itself.
  bool folds = false;

  Count scratch_bytes = 0;  // Of device memory that it may use during a call.

  // It may transform up to so many complex arrays of that size at once, in both directions.
  struct Transforms {
    Count size = 0;
    Count count = 0;

    bool operator==(const Transforms&) const = default;
  } transforms;

  // For the checks of overflow and underflow: an output adds up at most `terms` inputs, and each
  // is multiplied by at most `gain`.
  double gain = 1;
  double terms = 1;
  // True if it divides the squares of its input by each other, so that it gives values near 1.
  bool normalises = false;

  // If it is a sum that leaves missing values out: the arguments with which it gives the mean of
  // its terms instead. It is run with those on the weights (weights.hpp).
  std::vector<std::byte> mean_arguments;

  // These are set by the planner.
  std::string live_stage;         // See `step::Apply`.
  bool nans_are_missing = false;  // See weights.hpp.

  bool operator==(const Routine&) const = default;
};

// The bytes of a routine's arguments. Plans are compared by them, so the type must have no padding.
template <class Arguments>
std::vector<std::byte> pack(const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments>);
  std::vector<std::byte> bytes(sizeof(arguments));
  std::memcpy(bytes.data(), &arguments, sizeof(arguments));
  return bytes;
}

template <class Arguments>
Arguments unpack(const std::vector<std::byte>& bytes) {
  Arguments arguments;
  std::memcpy(&arguments, bytes.data(), sizeof(arguments));
  return arguments;
}

}  // namespace spectrad
