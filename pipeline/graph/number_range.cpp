#include "pipeline/graph/number_range.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace spectrad {
namespace {

constexpr const char* double_advice = ", or double precision";

// True if the precision holds that size with all of its digits.
bool fits(double size, Precision precision) {
  if (size == 0) return true;
  if (precision == Precision::dual) return std::isnormal(size);
  return size >= std::numeric_limits<float>::min() && size <= std::numeric_limits<float>::max();
}

double largest_size(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

class ConstantChecker {
 public:
  ConstantChecker(const Chain& chain, Precision precision) : chain_(chain), precision_(precision) {}

  // Devices scale samples that a float cannot hold in double precision, whatever the product's is.
  void check_scale(const InputSignal& signal) {
    const Scalar scalar = signal.layout.format.scalar;
    const bool is_wide = scalar == Scalar::f64 || scalar == Scalar::i32 || scalar == Scalar::u32;
    for (Count channel = 0; channel < signal.layout.channels; ++channel) {
      const double gain = std::abs(signal.gain(channel));
      if (is_wide && fits(gain, Precision::dual)) continue;
      if (!check(gain, "the factor that scale gives the samples", "a scale nearer to 1")) return;
    }
  }

  void check_pass(const Pass& pass) {
    for (int index = 0; index < pass.sweep.operation_count; ++index) {
      const Operation& operation = pass.sweep.operations[index];
      if (pass.tables[index]) {
        check_table(operation, pass.tables[index]);
      } else if (operation.kind == Operation::Kind::scale) {
        check_derived(std::abs(operation.factor));
      }
    }
    // Parameters are doubles, but they are rounded wherever they meet a Complex or a Real variable.
    if (!pass.kernel) return;
    for (std::size_t index = 0; index < pass.kernel->parameter_names.size(); ++index) {
      check(std::abs(pass.kernel->parameter_values[index]),
            "the kernel's parameter " + pass.kernel->parameter_names[index], "a value nearer to 1");
    }
  }

  std::vector<std::string> finish() { return std::move(warnings_); }

 private:
  // Each channel is judged by its largest number, since a filter's tails may well round to 0.
  void check_table(const Operation& operation, const Values& values) {
    const bool is_given = std::ranges::any_of(chain_.stages, [&values](const Stage& stage) {
      const auto* table = std::get_if<stage::Table>(&stage);
      return table != nullptr && table->values == values;
    });
    if (!is_given) return check_derived(largest_size(*values));
    const TableView& view = operation.table;
    const Count reals = view.channel_stride == 0 ? std::ssize(*values)
                                                 : view.channel_stride * (view.complex ? 2 : 1);
    const std::string what =
        fmt::format("the largest number {} the table of {}",
                    view.channel_stride == 0 ? "in" : "for a channel in",
                    operation.kind == Operation::Kind::subtract ? "subtract" : "multiply");
    for (Count first = 0; first < std::ssize(*values); first += reals) {
      const double size = largest_size(std::span(*values).subspan(first, reals));
      if (!check(size, what, "numbers nearer to 1")) return;
    }
  }

  void check_derived(double size) {
    check(size, "the factor of a window, or of the scaling of power or cross",
          "another window or scaling");
  }

  // Warns, and returns false, unless the size fits.
  bool check(double size, std::string_view what, std::string_view remedy) {
    if (fits(size, precision_)) return true;
    const bool is_single = precision_ == Precision::single;
    warnings_.push_back(fmt::format(
        "{}, {:.3g}, is too {} for {} precision, so results may be {}; use {}{}", what, size,
        size < 1 ? "small" : "large", is_single ? "single" : "double",
        size < 1 ? "0 or inexact" : "infinite or NaN", remedy, is_single ? double_advice : ""));
    return false;
  }

  const Chain& chain_;
  Precision precision_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> unfit_constants(const InputSignal& signal, const Chain& chain,
                                         const ProductPlan& plan) {
  ConstantChecker checker(chain, plan.precision);
  checker.check_scale(signal);
  for (const Program* program : plan.programs()) {
    for (const Pass& pass : *program) checker.check_pass(pass);
  }
  return checker.finish();
}

std::vector<std::string> range_warnings(const RangeFaults& faults, const RangeFaults& earlier,
                                        Precision precision) {
  std::vector<std::string> lines = faults.warnings(earlier);
  if (precision == Precision::dual) return lines;
  // The line for negative values comes last, and no precision cures them.
  const std::size_t curable = lines.size() - (faults.negatives > earlier.negatives ? 1 : 0);
  for (std::string& line : std::span(lines).first(curable)) line += double_advice;
  return lines;
}

Precision lowest_precision(const RingPlan& stream) {
  return std::ranges::count(stream.products, Precision::single, &ProductPlan::precision) > 0
             ? Precision::single
             : Precision::dual;
}

}  // namespace spectrad
