#include "config/npy_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <map>

#include "daemon/formats/npy/npy.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

struct NumberType {
  Count bytes;
  double (*read)(const char* stored);
};

template <class Stored>
constexpr NumberType number_type{sizeof(Stored), [](const char* bytes) {
                                   Stored stored;
                                   std::memcpy(&stored, bytes, sizeof(stored));
                                   return static_cast<double>(stored);
                                 }};

const std::map<std::string, NumberType> number_types{
    {"b1", number_type<std::uint8_t>}, {"u1", number_type<std::uint8_t>},
    {"i1", number_type<std::int8_t>},  {"u2", number_type<std::uint16_t>},
    {"i2", number_type<std::int16_t>}, {"u4", number_type<std::uint32_t>},
    {"i4", number_type<std::int32_t>}, {"u8", number_type<std::uint64_t>},
    {"i8", number_type<std::int64_t>}, {"f4", number_type<float>},
    {"f8", number_type<double>},       {"c8", number_type<float>},
    {"c16", number_type<double>}};

// Steps through an array's places in the order in which a file has them.
class Walk {
 public:
  Walk(const std::vector<Count>& shape, bool first_axis_fastest)
      : shape_(shape), first_axis_fastest_(first_axis_fastest), place_(shape.size()) {}

  const std::vector<Count>& place() const { return place_; }

  Count row_major_index() const {
    Count index = 0;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis)
      index = index * shape_[axis] + place_[axis];
    return index;
  }

  void step() {
    for (std::size_t turn = 0; turn < shape_.size(); ++turn) {
      const std::size_t axis = first_axis_fastest_ ? turn : shape_.size() - 1 - turn;
      if (++place_[axis] < shape_[axis]) return;
      place_[axis] = 0;
    }
  }

 private:
  std::vector<Count> shape_;
  bool first_axis_fastest_;
  std::vector<Count> place_;
};

}  // namespace

Array read_npy_table(const std::filesystem::path& path) {
  const StoredFile stored_file(path);
  const NpyHeader header(stored_file);
  const auto type = number_types.find(header.type);
  if (type == number_types.end()) {
    throw Refusal("its values are not integers, float32, float64, complex64 or complex128");
  }
  Array table{.shape = header.shape, .complex = header.type.front() == 'c'};
  Count count = 1;
  for (const Count size : table.shape) {
    if (size > limits::table_values / count)
      throw Refusal(fmt::format("it is past the limit of {} values", limits::table_values));
    count *= size;
  }
  const Count parts = table.complex ? 2 : 1;
  const auto [bytes, read] = type->second;
  if (stored_file.size() - header.bytes != count * parts * bytes) {
    throw Refusal(fmt::format("it is cut short, or has more than its array of {}",
                              format_shape(table.shape)));
  }
  std::ifstream file(path, std::ios::binary);
  file.seekg(header.bytes);

  std::vector<double> values(count * parts);
  Walk walk(table.shape, header.fortran_order);
  for (Count index = 0; index < count; ++index, walk.step()) {
    for (Count part = 0; part < parts; ++part) {
      std::array<char, 8> stored{};
      if (!file.read(stored.data(), bytes)) throw Refusal("it cannot be read to its end");
      if (header.big_endian) std::reverse(stored.begin(), stored.begin() + bytes);
      if (!std::isfinite(values[walk.row_major_index() * parts + part] = read(stored.data()))) {
        throw Refusal(
            fmt::format("its value at {} is NaN or infinite", format_shape(walk.place())));
      }
    }
  }
  table.table = {share(std::move(values))};
  return table;
}

}  // namespace spectrad
