#include "pipeline/link/plan_codec.hpp"

#include <cstring>
#include <map>
#include <tuple>
#include <type_traits>

namespace spectrad {
namespace {

// Binding every member by name means that a new member fails to compile until it is listed.
template <class T>
auto members(T& value) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, DeviceTable>) {
    auto& [values, storage] = value;
    return std::tie(values, storage);
  } else if constexpr (std::is_same_v<Plain, Form>) {
    auto& [shape, complex, channels, groups, hop] = value;
    return std::tie(shape, complex, channels, groups, hop);
  } else if constexpr (std::is_same_v<Plain, Transform> || std::is_same_v<Plain, step::Transform> ||
                       std::is_same_v<Plain, step::Apply>) {
    auto& [first, second, third] = value;
    return std::tie(first, second, third);
  } else if constexpr (std::is_same_v<Plain, step::Pairs>) {
    auto& [channels, pairs, complex, are_all, of_bytes] = value;
    return std::tie(channels, pairs, complex, are_all, of_bytes);
  } else if constexpr (std::is_same_v<Plain, step::Reshape> || std::is_same_v<Plain, Recipe> ||
                       std::is_same_v<Plain, Marks> || std::is_same_v<Plain, WeightRecipes>) {
    auto& [first, second] = value;
    return std::tie(first, second);
  } else if constexpr (std::is_same_v<Plain, UserKernel>) {
    auto& [body, file, line, names, values, complex_output, live_stage, missing] = value;
    return std::tie(body, file, line, names, values, complex_output, live_stage, missing);
  } else if constexpr (std::is_same_v<Plain, Routine>) {
    auto& [name, shape, complex, channels, arguments, tables, reads_any_source, filter,
           downconverts, folds, scratch_bytes, transforms, gain, terms, normalises, mean,
           live_stage, missing] = value;
    return std::tie(name, shape, complex, channels, arguments, tables, reads_any_source, filter,
                    downconverts, folds, scratch_bytes, transforms, gain, terms, normalises, mean,
                    live_stage, missing);
  } else if constexpr (std::is_same_v<Plain, Pass>) {
    auto& [source, output, steps, sweep, tables, pairs, transform, kernel, routine] = value;
    return std::tie(source, output, steps, sweep, tables, pairs, transform, kernel, routine);
  } else if constexpr (std::is_same_v<Plain, Round>) {
    auto& [role, source, program, axis, planes, thickness, across, cell, input_bytes, buffers] =
        value;
    return std::tie(role, source, program, axis, planes, thickness, across, cell, input_bytes,
                    buffers);
  } else if constexpr (std::is_same_v<Plain, ProductPlan>) {
    auto& [name, footprint, precision, may_fuse, per_frame, reduction, frames, aligned_seconds,
           per_result, result, integer_bytes, weights, can_be_cut, rounds, marks, event_rule] =
        value;
    return std::tie(name, footprint, precision, may_fuse, per_frame, reduction, frames,
                    aligned_seconds, per_result, result, integer_bytes, weights, can_be_cut, rounds,
                    marks);
  } else {
    auto& [name, layout, rate, offset, gains, levels, flags_missing, products, ring_bytes, held,
           sizes, feed] = value;
    return std::tie(name, layout, rate, offset, gains, levels, flags_missing, products, ring_bytes,
                    held, sizes, feed);
  }
}

template <class... Steps>
void choose_alternative(std::variant<Steps...>& value, std::size_t index) {
  std::size_t each = 0;
  ((each++ == index ? void(value = Steps{}) : void()), ...);
}

// Calls `coder.move(address, bytes)` on each plain piece of `value`, and `coder.table` on the
// numbers of each table. If the value is not const, its sizes and kinds become those that `move`
// leaves.
template <class T, class Coder>
void walk(T& value, Coder& coder) {
  constexpr bool fills = !std::is_const_v<T>;
  if constexpr (std::is_trivially_copyable_v<T>) {
    coder.move(&value, sizeof(value));
  } else if constexpr (std::is_same_v<std::remove_const_t<T>, Values>) {
    coder.table(value);
  } else if constexpr (requires { value.data(); }) {
    std::size_t size = value.size();
    coder.move(&size, sizeof(size));
    if constexpr (fills) value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      if (size > 0) coder.move(value.data(), size * sizeof(value[0]));
    } else {
      for (auto& element : value) walk(element, coder);
    }
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    coder.move(&present, sizeof(present));
    if constexpr (fills) {
      if (present) value.emplace();
    }
    if (value) walk(*value, coder);
  } else if constexpr (requires { value.index(); }) {
    std::size_t index = value.index();
    coder.move(&index, sizeof(index));
    if constexpr (fills) choose_alternative(value, index);
    std::visit([&coder](auto& alternative) { walk(alternative, coder); }, value);
  } else {
    std::apply([&coder](auto&... member) { (walk(member, coder), ...); }, members(value));
  }
}

// The tables of a plan, in the order in which they are walked.
struct TableList {
  explicit TableList(const RingPlan* plan) {
    if (plan != nullptr) walk(*plan, *this);
  }

  void move(const void* /*piece*/, std::size_t /*bytes*/) {}
  void table(const Values& values) { tables.push_back(values); }

  std::vector<Values> tables;
};

// Each table is preceded by one of these, or else by the number of an equal table in this plan.
constexpr Count no_table = -1;
constexpr Count numbers_follow = -2;
constexpr Count as_in_earlier_plan = -3;

// Without a place to write to, it only measures.
struct Encoder {
  void move(const void* piece, std::size_t bytes) {
    if (place != nullptr) std::memcpy(place + size, piece, bytes);
    size += static_cast<Count>(bytes);
  }

  void table(const Values& values) {
    const Count number = count++;
    const auto [first, is_new] = numbers.try_emplace(values.get(), number);
    Count tag = !values ? no_table : is_new ? numbers_follow : first->second;
    if (tag == numbers_follow && number < std::ssize(earlier) &&
        DeviceTable{values} == DeviceTable{earlier[number]}) {
      tag = as_in_earlier_plan;
    }
    move(&tag, sizeof(tag));
    if (tag == numbers_follow) walk(*values, *this);
  }

  const std::vector<Values>& earlier;
  std::byte* place = nullptr;
  Count size = 0;
  Count count = 0;
  std::map<const void*, Count> numbers;
};

struct Decoder {
  void move(void* piece, std::size_t bytes) {
    if (bytes > rest.size()) throw std::runtime_error("the plan from the daemon is cut short");
    std::memcpy(piece, rest.data(), bytes);
    rest = rest.subspan(bytes);
  }

  void table(Values& values) {
    Count tag = 0;
    move(&tag, sizeof(tag));
    if (tag == numbers_follow) {
      std::vector<double> numbers;
      walk(numbers, *this);
      values = share(std::move(numbers));
    } else if (tag != no_table) {
      values = tag == as_in_earlier_plan ? earlier.at(tables.size()) : tables.at(tag);
    }
    tables.push_back(values);
  }

  std::span<const std::byte> rest;
  std::vector<Values> earlier;
  std::vector<Values> tables;
};

}  // namespace

SharedMemory encode_plan(const RingPlan& plan, const RingPlan* earlier) {
  const TableList known(earlier);
  Encoder measure{known.tables};
  walk(plan, measure);
  SharedMemory memory = SharedMemory::create("spectrad-plan", measure.size);
  Encoder write{known.tables, memory.data()};
  walk(plan, write);
  return memory;
}

RingPlan decode_plan(const SharedMemory& memory, const RingPlan* earlier) {
  Decoder read{memory.bytes(), TableList(earlier).tables};
  RingPlan plan;
  walk(plan, read);
  return plan;
}

}  // namespace spectrad
