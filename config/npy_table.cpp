#include "config/npy_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <map>

#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr Count longest_header = 10000;  // NumPy's own limit.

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

std::string read_header(std::istream& file) {
  std::array<char, 8> start{};
  file.read(start.data(), start.size());
  if (file.bad()) throw Refusal(std::strerror(errno));
  if (std::string_view(start.data(), 6) != "\x93NUMPY")
    throw Refusal("it is not a .npy file, as numpy.save writes");
  std::uint32_t length = 0;
  file.read(reinterpret_cast<char*>(&length), start[6] == 1 ? 2 : 4);
  if (start[6] < 1 || start[6] > 3 || length > longest_header)
    throw Refusal("its header is of an unknown kind");
  std::string header(length, ' ');
  file.read(header.data(), length);
  std::ranges::replace(header, '"', '\'');
  std::erase(header, ' ');
  return header;
}

// What follows a key of the header's dictionary.
std::string_view value_of(const std::string& header, const std::string& key) {
  const std::size_t place = header.find("'" + key + "':");
  if (place == std::string::npos) throw Refusal("its header has no " + key);
  return std::string_view(header).substr(place + key.size() + 3);
}

std::vector<Count> read_shape(std::string_view text) {
  std::vector<Count> shape;
  Count values = 1;
  for (text.remove_prefix(text.starts_with('(') ? 1 : 0); !text.starts_with(')');) {
    Count size = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc() || size < 1)
      throw Refusal("it has no values, or a shape that cannot be read");
    if (size > limits::table_values / values)
      throw Refusal(fmt::format("it is past the limit of {} values", limits::table_values));
    values *= shape.emplace_back(size);
    text = {rest, text.end()};
    text.remove_prefix(text.starts_with(',') ? 1 : 0);
  }
  return shape;
}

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

stage::Table read_npy_table(const std::filesystem::path& path) {
  std::error_code error;
  const auto file_bytes = static_cast<Count>(std::filesystem::file_size(path, error));
  if (error) throw Refusal(error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Refusal(std::strerror(errno));
  const std::string header = read_header(file);

  const std::string_view described = value_of(header, "descr");
  const std::string dtype(described.substr(0, described.find('\'', 1)));  // Such as '<f4
  const auto type = number_types.find(dtype.size() > 2 && dtype[0] == '\'' ? dtype.substr(2) : "");
  if (type == number_types.end()) {
    throw Refusal("its values are not integers, float32, float64, complex64 or complex128");
  }
  stage::Table table{.shape = read_shape(value_of(header, "shape")), .complex = dtype[2] == 'c'};
  Count count = 1;
  for (const Count size : table.shape) count *= size;
  const Count parts = table.complex ? 2 : 1;
  const auto [bytes, read] = type->second;
  if (const Count stored = file_bytes - file.tellg(); !file || stored != count * parts * bytes) {
    throw Refusal(fmt::format("it is cut short, or has more than its array of {}",
                              format_shape(table.shape)));
  }

  std::vector<double> values(count * parts);
  Walk walk(table.shape, value_of(header, "fortran_order").starts_with("True"));
  for (Count index = 0; index < count; ++index, walk.step()) {
    for (Count part = 0; part < parts; ++part) {
      std::array<char, 8> stored{};
      if (!file.read(stored.data(), bytes)) throw Refusal("it cannot be read to its end");
      if (dtype[1] == '>') std::reverse(stored.begin(), stored.begin() + bytes);
      if (!std::isfinite(values[walk.row_major_index() * parts + part] = read(stored.data()))) {
        throw Refusal(
            fmt::format("its value at {} is NaN or infinite", format_shape(walk.place())));
      }
    }
  }
  table.values = std::make_shared<const std::vector<double>>(std::move(values));
  return table;
}

}  // namespace spectrad
