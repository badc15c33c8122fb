#include "pipeline/graph/fusion.hpp"

namespace spectrad {
namespace {

bool reads_straight_through(const Pass& pass) {
  const Sweep& sweep = pass.sweep;
  return sweep.reads_straight() && sweep.elements() == pass.source.elements();
}

bool is_window(const Operation& operation) {
  const TableView& table = operation.table;
  return operation.kind == Operation::Kind::multiply && !table.complex &&
         table.channel_stride == 0 && table.strides[0] == 1;
}

// Empty unless the pass makes a few channels from each two neighbouring ones.
std::vector<Pair> pairs_of(const Pass& pass) {
  constexpr Count most_pairs = 4;
  const Count count = pass.pairs.size() / 3;
  if (count == 0 || count > most_pairs || count * pass.source.channels != 2 * pass.output.channels)
    return {};
  std::vector<Pair> pairs;
  for (auto number = pass.pairs.values->begin(); std::ssize(pairs) < count; number += 3) {
    pairs.push_back({static_cast<std::int32_t>(number[0]), static_cast<std::int32_t>(number[1]),
                     static_cast<Pair::Kind>(number[2])});
  }
  return pairs;
}

std::optional<Fusion::Output> output_of(const Pass& pass, Reduction reduction) {
  const Sweep& sweep = pass.sweep;
  if (!reads_straight_through(pass) || sweep.detrend || sweep.operation_count > 1)
    return std::nullopt;
  if (sweep.crosses) {
    const bool fits =
        sweep.operation_count == 0 && reduction == Reduction::average && !pairs_of(pass).empty();
    return fits ? std::optional(Fusion::Output::powers) : std::nullopt;
  }
  if (sweep.operation_count == 0)
    return reduction == Reduction::none ? std::optional(Fusion::Output::spectra) : std::nullopt;
  if (sweep.operations[0].kind == Operation::Kind::power) return Fusion::Output::powers;
  if (sweep.operations[0].kind == Operation::Kind::magnitude) return Fusion::Output::magnitudes;
  return std::nullopt;
}

Fusion::Input input_of(const Pass& pass, const FusionPlace& place) {
  const RingPlan* ring = place.ring;
  if (ring == nullptr) return {{Scalar::f32, pass.source.complex}};
  const bool among_channels = ring->layout.channels > 1;
  return {.format = ring->layout.format,
          .from_samples = true,
          .has_levels = !ring->levels.empty(),
          .has_offset = ring->offset != 0,
          .among_channels = among_channels,
          .contiguous = !among_channels || ring->layout.is_taken_apart() || ring->sizes.gathered};
}

// In a fused kernel, the threads of one frame filter all its values. With long frames or a large
// `decimate`, a task has too few frames to fill a GPU in that way.
std::string_view why_not_downconverted(const Pass& pass) {
  const Count values = pass.output.elements();
  if (pass.routine->filter.step > 16) return "it decimates by more than 16";
  if (values < 256 || values > 4096) return "the frame's size is not from 256 to 4096";
  return pass.output.hop < values ? "the frames overlap, and so share its values" : "";
}

}  // namespace

bool has_only_small_factors(Count size) {
  for (const Count factor : {2, 3, 5}) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

std::string_view why_not_fused(const Pass& pass, const FusionPlace& place) {
  const Sweep& sweep = pass.sweep;
  const SampleFormat format = input_of(pass, place).format;
  if (!place.product.may_fuse) return "its engine is cufft";
  if (place.product.precision != Precision::single) return "it is in double precision";
  if (place.ring != nullptr && place.ring->feed) return "it reads a derived ring";
  if (format.scalar_bits() >= 32 && format.scalar != Scalar::f32)
    return "samples of this format are scaled in double precision";
  if (pass.routine) return why_not_downconverted(pass);
  if (pass.transform.inverse) return "the transform is an inverse";
  if (sweep.rank > 1) return "the frame has several axes";
  if (sweep.complex_output != format.complex) return "real values are transformed as complex ones";
  if (!reads_straight_through(pass) || sweep.crosses || sweep.operation_count > 1 ||
      (sweep.operation_count == 1 && !is_window(sweep.operations[0]))) {
    return "there is more than detrend and one window or real table before the transform";
  }
  return "";
}

std::string_view why_not_fused(const Fusion& fusion, DeviceKind device) {
  if (device == DeviceKind::cuda) {
    if (fusion.size < 32 || fusion.size > Count{1} << 24) return "its size is not from 32 to 2^24";
    return has_only_small_factors(fusion.size) ? "" : "its size has a prime factor above 5";
  }
  if (fusion.downconverter) return "only a GPU fuses zoom";
  if (fusion.size < 64) return "its size is below 64";
  if (fusion.input.among_channels) return "the stream has several channels";
  if (fusion.input.format.big_endian && !fusion.input.has_codes())
    return "the samples are big-endian";
  if (fusion.detrends) return "only a GPU fuses detrend";
  if (!fusion.pairs.empty()) return "only a GPU fuses cross";
  if (fusion.output == Fusion::Output::spectra || fusion.reduction == Reduction::moments)
    return "a CPU fuses only where a plain power or magnitude ends the work on a frame";
  return "";
}

void Fusion::give_up_ending() {
  ends_program = has_complex_pairs = false;
  output = Output::spectra;
  reduction = Reduction::none;
  pairs.clear();
}

Fusion fuse(std::span<const Pass> passes, const FusionPlace& place) {
  const Sweep& sweep = passes.front().sweep;
  Fusion fusion{.size = sweep.elements(),
                .input = input_of(passes.front(), place),
                .detrends = sweep.detrend,
                .has_window = sweep.operation_count == 1};
  if (const auto output = output_of(passes[1], place.reduction);
      output && passes.size() == 2 && passes[1].source == passes[0].output) {
    fusion.ends_program = true;
    fusion.output = *output;
    fusion.reduction = place.reduction;
    fusion.pairs = pairs_of(passes[1]);
    fusion.has_complex_pairs = !fusion.pairs.empty() && passes[1].sweep.complex_output;
  }
  return fusion;
}

Fusion fuse_downconverter(const Pass& pass, Fusion transform, const FusionPlace& place) {
  const auto [step, length] = pass.routine->filter;
  transform.input = input_of(pass, place);
  transform.downconverter = {step, length / step, pass.routine->channels.outputs};
  return transform;
}

}  // namespace spectrad
