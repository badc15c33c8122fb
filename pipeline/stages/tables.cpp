// `multiply` and `subtract`: combine each value with a number from the user's table.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

// The stride of a table along each axis of `whole`, by NumPy's rule for broadcasting. None if the
// table does not fit, or would enlarge it.
std::optional<std::vector<Count>> broadcast_strides(const std::vector<Count>& table,
                                                    const std::vector<Count>& whole) {
  std::vector<Count> strides(whole.size());
  Count axis = std::ssize(whole);
  Count stride = 1;
  for (auto size = table.rbegin(); size != table.rend(); stride *= *size++) {
    --axis;
    if (*size == 1) continue;
    if (axis < 0 || *size != whole[axis]) return std::nullopt;
    strides[axis] = stride;
  }
  return strides;
}

class TableStage final : public Stage {
 public:
  TableStage(const StageOptions& options, Operation::Kind kind)
      : kind_(kind), array_(options.file("file").array) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    std::vector<Count> whole = signal.shape();
    whole.insert(whole.begin(), signal.channels());
    const Array array = broadcast_strides(array_.shape, whole) ? array_ : by_channel(chain, whole);
    const std::vector<Count> strides = broadcast_strides(array.shape, whole).value();
    step::Apply apply{{.kind = kind_, .table = {.complex = array.complex}}, array.table};
    apply.operation.table.channel_stride = strides.front();
    std::copy(strides.begin() + 1, strides.end(), apply.operation.table.strides);
    check_sizes(chain, array, strides.front());
    if (array.complex && !signal.complex) signal.quantity = Quantity::amplitude;
    chain.add(std::move(apply));
  }

  bool keeps_plain_noise(const Signal& input) const override {
    return kind_ == Operation::Kind::multiply && input.has_spectrum();
  }

 private:
  // For a table that has the channel axes apart: repeats it so that it has a row for each channel.
  Array by_channel(const Lowering& chain, const std::vector<Count>& whole) const {
    const Signal& signal = chain.signal();
    std::vector<Count> named = signal.shape();
    for (auto state = signal.channel_axes.rbegin(); state != signal.channel_axes.rend(); ++state)
      named.insert(named.begin(), state->axis.size);
    const auto strides = broadcast_strides(array_.shape, named);
    if (!strides) {
      chain.refuse(fmt::format(
          "a table that broadcasts to {}{}, with the channels first; its table is {}",
          format_shape(whole), named.size() > whole.size() ? " or " + format_shape(named) : "",
          format_shape(array_.shape)));
    }
    Array rows{{array_.shape.end() - std::ssize(signal.axes), array_.shape.end()}, array_.complex};
    const Count parts = array_.complex ? 2 : 1;
    const Count row = Form{rows.shape}.elements();
    if (row > limits::table_values / whole.front())
      chain.refuse(
          fmt::format("a table of at most {} values in all channels", limits::table_values));
    rows.shape.insert(rows.shape.begin(), whole.front());
    std::vector<double> values;
    values.reserve(whole.front() * row * parts);
    for (Count channel = 0; channel < whole.front(); ++channel) {
      Count first = 0;
      Count rest = channel;
      for (std::size_t axis = signal.channel_axes.size(); axis-- > 0; rest /= named[axis])
        first += rest % named[axis] * (*strides)[axis];
      const auto from = array_.table.values->begin() + first * parts;
      values.insert(values.end(), from, from + row * parts);
    }
    rows.table = {share(std::move(values))};
    return rows;
  }

  // Each channel is judged by its largest number, since a filter's tails may well round to 0.
  void check_sizes(Lowering& chain, const Array& array, Count channel_stride) const {
    const std::span<const double> values = *array.table.values;
    const Count row =
        channel_stride == 0 ? std::ssize(values) : channel_stride * (array.complex ? 2 : 1);
    const std::string what = fmt::format(
        "the largest number {} the table of {}", channel_stride == 0 ? "in" : "for a channel in",
        kind_ == Operation::Kind::subtract ? "subtract" : "multiply");
    bool has_warned = false;
    for (Count first = 0; first < std::ssize(values); first += row) {
      double size = 0;
      for (const double value : values.subspan(first, row)) size = std::max(size, std::abs(value));
      if (chain.precision() == Precision::single && size > std::numeric_limits<float>::max())
        chain.refuse("precision: double for a table with values as large as its");
      has_warned = has_warned || !chain.check_constant(size, what, "numbers nearer to 1");
    }
  }

  Operation::Kind kind_;
  Array array_;
};

OptionTable table_options() {
  ValueType type = value_type::array_file();
  type.description += " (for plain numbers there is the kernel stage)";
  return {{.name = "file",
           .type = type,
           .help = "The table, which is broadcast against [channels, ...] as NumPy does.",
           .is_required = true,
           .is_live = true}};
}

}  // namespace

void add_tables(StageKinds& kinds) {
  kinds.push_back({"multiply", "Multiplies by a table, such as gains or a filter's response.",
                   table_options(), maker_of<TableStage>(Operation::Kind::multiply)});
  kinds.push_back({"subtract", "Subtracts a table, such as a dark frame.", table_options(),
                   maker_of<TableStage>(Operation::Kind::subtract)});
}

}  // namespace spectrad::stages
