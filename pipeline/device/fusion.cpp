#include "pipeline/device/fusion.hpp"

namespace spectrad {
namespace {

bool reads_straight_through(const Sweep& sweep) {
  const ViewAxis& axis = sweep.axes[0];
  return sweep.rank == 1 && axis.start == 0 && axis.size == axis.period && axis.stride == 1 &&
         !sweep.detrend && !sweep.crosses;
}

bool is_window(const Operation& operation) {
  const TableView& table = operation.table;
  return operation.kind == Operation::Kind::multiply && !table.complex &&
         table.channel_stride == 0 && table.strides[0] == 1;
}

std::optional<Fusion::Output> output_of(const Sweep& sweep, Reduction reduction) {
  if (!reads_straight_through(sweep) || sweep.operation_count > 1 ||
      reduction == Reduction::kurtosis)
    return std::nullopt;
  if (sweep.operation_count == 0) {
    return reduction == Reduction::none ? std::optional(Fusion::Output::spectra) : std::nullopt;
  }
  if (sweep.operations[0].kind == Operation::Kind::power) return Fusion::Output::powers;
  if (sweep.operations[0].kind == Operation::Kind::magnitude) return Fusion::Output::magnitudes;
  return std::nullopt;
}

}  // namespace

std::optional<Fusion> find_fusion(const RingPlan& stream, const ProductPlan& product,
                                  std::size_t index) {
  const Program& program = product.per_frame;
  const Pass& pass = program[index];
  const Sweep& sweep = pass.sweep;
  const bool from_samples = index == 0 && !product.zoom;
  const SampleFormat format =
      from_samples ? stream.layout.format
                   : SampleFormat{Scalar::f32, index == 0 || program[index - 1].complex_output()};
  // Wider numbers are centred and scaled in double.
  const bool fits_single = format.scalar_bits() < 32 || format.scalar == Scalar::f32;
  if (!product.may_fuse || product.precision != Precision::single || !fits_single ||
      !pass.transforms() || pass.transform.inverse || !reads_straight_through(sweep) ||
      sweep.complex_output != format.complex || sweep.operation_count > 1 ||
      (sweep.operation_count == 1 && !is_window(sweep.operations[0]))) {
    return std::nullopt;
  }
  Fusion fusion{.size = sweep.elements(),
                .format = format,
                .from_samples = from_samples,
                .has_offset = from_samples && stream.offset != 0,
                .contiguous = !from_samples || stream.layout.channels == 1,
                .has_window = sweep.operation_count == 1};
  if (const auto output = output_of(program[index + 1].sweep, product.reduction);
      output && index + 2 == program.size()) {
    fusion.ends_program = true;
    fusion.output = *output;
    fusion.reduction = product.reduction;
  }
  return fusion;
}

}  // namespace spectrad
