#include "pipeline/link/plan_codec.hpp"

#include <cstring>
#include <tuple>
#include <type_traits>

namespace spectrad {
namespace {

// Binding every member by name means that a new member fails to compile until it is listed.
template <class T>
auto members(T& value) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, Transform>) {
    auto& [sizes, real, inverse] = value;
    return std::tie(sizes, real, inverse);
  } else if constexpr (std::is_same_v<Plain, UserKernel>) {
    auto& [body, file, line, names, values, complex_output] = value;
    return std::tie(body, file, line, names, values, complex_output);
  } else if constexpr (std::is_same_v<Plain, Pass>) {
    auto& [sweep, tables, pairs, transform, kernel] = value;
    return std::tie(sweep, tables, pairs, transform, kernel);
  } else if constexpr (std::is_same_v<Plain, NoiseModel>) {
    auto& [lag_frames, along_time, across_bins] = value;
    return std::tie(lag_frames, along_time, across_bins);
  } else if constexpr (std::is_same_v<Plain, Detector>) {
    auto& [stretches, watched, scale, false_alarm, above, noise, model, least_samples, axis] =
        value;
    return std::tie(stretches, watched, scale, false_alarm, above, noise, model);
  } else if constexpr (std::is_same_v<Plain, Round>) {
    auto& [program, axis, planes, thickness, across, cell_bytes, input_bytes, slab_buffers] = value;
    return std::tie(program, axis, planes, thickness, across, cell_bytes, input_bytes,
                    slab_buffers);
  } else if constexpr (std::is_same_v<Plain, ProductPlan>) {
    auto& [name, footprint, precision, per_frame, reduction, frames, aligned, per_result, rounds,
           recipe, may_fuse, zoom, detector] = value;
    return std::tie(name, footprint, precision, per_frame, reduction, frames, aligned, per_result,
                    rounds, may_fuse, zoom, detector);
  } else {
    auto& [name, layout, rate, offset, gains, levels, products, ring_bytes, sizes, feed] = value;
    return std::tie(name, layout, rate, offset, gains, levels, products, ring_bytes, sizes, feed);
  }
}

// Calls `move(address, bytes)` on each plain piece of `value`. Sequences that are not const are
// resized to the length that `move` leaves.
template <class T, class Move>
void walk(T& value, Move& move) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    move(&value, sizeof(value));
  } else if constexpr (requires { value.size(); }) {
    std::size_t size = value.size();
    move(&size, sizeof(size));
    if constexpr (!std::is_const_v<T>) value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      if (size > 0) move(value.data(), size * sizeof(value[0]));
    } else {
      for (auto& element : value) walk(element, move);
    }
  } else if constexpr (requires { value.use_count(); }) {
    bool present = value != nullptr;
    move(&present, sizeof(present));
    if constexpr (std::is_const_v<T>) {
      if (present) walk(*value, move);
    } else if (present) {
      const auto made = std::make_shared<std::remove_const_t<typename T::element_type>>();
      walk(*made, move);
      value = made;
    }
  } else {
    std::apply([&](auto&... member) { (walk(member, move), ...); }, members(value));
  }
}

}  // namespace

SharedMemory encode_plan(const RingPlan& plan) {
  std::size_t size = 0;
  auto measure = [&](const void* /*piece*/, std::size_t bytes) { size += bytes; };
  walk(plan, measure);

  SharedMemory memory = SharedMemory::create("spectrad-plan", static_cast<Count>(size));
  std::byte* cursor = memory.data();
  auto write = [&](const void* piece, std::size_t bytes) {
    std::memcpy(cursor, piece, bytes);
    cursor += bytes;
  };
  walk(plan, write);
  return memory;
}

RingPlan decode_plan(const SharedMemory& memory) {
  std::span<const std::byte> rest = memory.bytes();
  auto read = [&](void* piece, std::size_t bytes) {
    if (bytes > rest.size()) throw std::runtime_error("the plan from the daemon is cut short");
    std::memcpy(piece, rest.data(), bytes);
    rest = rest.subspan(bytes);
  };
  RingPlan plan;
  walk(plan, read);
  return plan;
}

}  // namespace spectrad
