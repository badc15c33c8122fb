// The header is in the sender's byte order, and the values in its tags are big-endian. It does not
// give its length, so every value has to be read to find the samples.
#include "daemon/io/zeromq/gnuradio_tags.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace spectrad {
namespace {

constexpr std::uint16_t magic = 0x5ff0;
constexpr int deepest_value = 32;

enum class Type : std::uint8_t {
  yes,
  no,
  symbol,
  int32,
  real,
  complex,
  nothing,
  pair,
  vector,
  dictionary,
  uniform_vector,
  uint64,
  tuple,
  int64
};

// Of a uniform vector's items, by their type.
constexpr std::array<std::size_t, 12> item_sizes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};

// All that is wanted of a value: its text, or its first numbers.
struct Value {
  std::string symbol;
  std::vector<double> numbers;
};

class TagReader {
 public:
  explicit TagReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> rest() const { return rest_; }

  template <class Number>
  Number number(bool big_endian = true) {
    std::array<std::byte, sizeof(Number)> bytes{};
    std::ranges::copy(take(bytes.size()), bytes.begin());
    if (big_endian) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }

  Value value() {
    Value found;
    read_into(found, 0);
    return found;
  }

 private:
  std::span<const std::byte> take(std::size_t size) {
    if (size > rest_.size()) throw Refusal("cut short");
    const std::span taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  void read_into(Value& found, int depth) {
    if (depth > deepest_value) throw Refusal("nested too deep");
    Type type = number<Type>();
    // A list is a chain of pairs, and may be long.
    for (; type == Type::pair || type == Type::dictionary; type = number<Type>())
      read_into(found, depth + 1);
    const auto add = [&found](auto number) {
      if (found.numbers.size() < 2) found.numbers.push_back(static_cast<double>(number));
    };
    switch (type) {
      case Type::yes:
      case Type::no:
      case Type::nothing: return;
      case Type::int32: return add(number<std::int32_t>());
      case Type::int64: return add(number<std::int64_t>());
      case Type::uint64: return add(number<std::uint64_t>());
      case Type::real: return add(number<double>());
      case Type::complex: take(2 * sizeof(double)); return;
      case Type::symbol: {
        const std::span text = take(number<std::uint16_t>());
        found.symbol.assign(reinterpret_cast<const char*>(text.data()), text.size());
        return;
      }
      case Type::vector:
      case Type::tuple:
        for (auto left = number<std::uint32_t>(); left > 0; --left) read_into(found, depth + 1);
        return;
      case Type::uniform_vector: return skip_uniform_vector();
      default: throw Refusal("of an unknown type");
    }
  }

  void skip_uniform_vector() {
    const auto type = number<std::uint8_t>();
    const auto count = number<std::uint32_t>();
    if (type >= item_sizes.size()) throw Refusal("of an unknown type");
    take(number<std::uint8_t>());  // Padding.
    take(count * item_sizes.at(type));
  }

  std::span<const std::byte> rest_;
};

}  // namespace

std::optional<TaggedSamples> read_tags(std::span<const std::byte> message) try {
  TagReader reader(message);
  if (reader.number<std::uint16_t>(false) != magic || reader.number<std::uint8_t>() != 1)
    return std::nullopt;
  TaggedSamples tagged{reader.number<std::uint64_t>(false)};
  for (auto left = reader.number<std::uint64_t>(false); left > 0; --left) {
    const auto item = reader.number<std::uint64_t>(false);
    const std::string key = reader.value().symbol;
    const std::vector<double> numbers = reader.value().numbers;
    reader.value();  // Its source.
    if (key == "rx_freq" && numbers.size() == 1) tagged.frequency = numbers[0];
    if (key == "rx_time" && numbers.size() == 2 && numbers[0] >= 0 && numbers[0] < 0x1p37 &&
        numbers[1] >= 0 && numbers[1] < 1) {
      tagged.times.emplace_back(
          item, Timestamp{std::llround(numbers[0]),
                          std::min<Count>(std::llround(1e9 * numbers[1]), 999'999'999)});
    }
  }
  tagged.samples = reader.rest();
  return tagged;
} catch (const Refusal&) {
  return std::nullopt;
}

}  // namespace spectrad
