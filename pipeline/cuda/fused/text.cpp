#include "pipeline/cuda/fused/text.hpp"

#include <fmt/format.h>

#include <array>

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {
namespace {

constexpr const char* shared_parts =
#include "fused_parts.text"
    ;

// In the order of `KernelChoice::Kind`.
constexpr std::array kernel_files{
#include "fused_whole.text"
    ,
#include "fused_cluster.text"
    ,
#include "fused_two_passes.text"
};

// What the kernels need to know of the stored numbers.
std::string storage_of(const Fusion::Input& input) {
  const SampleFormat& format = input.format;
  if (input.has_codes()) {
    const Unpacker unpacker = unpacker_for(format);
    return fmt::format("#define UNPACKER {{{}, {}, {}, {}}}\nconstexpr bool has_levels = {};\n",
                       unpacker.bits, unpacker.parts, unpacker.high_first, unpacker.is_signed,
                       input.has_levels);
  }
  constexpr std::array types{
      "signed char", "unsigned char", "short", "unsigned short", "Int24", "", "", "float"};
  return fmt::format(
      "struct Int24;\nusing Stored = {};\n"
      "constexpr bool big_endian = {}, scrubs = {}, signed_bytes = {};\n",
      types.at(static_cast<std::size_t>(format.scalar)), format.big_endian,
      input.from_samples && format.floating(), format.scalar == Scalar::i8);
}

// Each real that the pairs give is a combination of four sums (writers.inc). Its factors are found
// by trying the pair on four simple inputs.
std::string crossing_of(const Fusion& fusion) {
  std::vector<std::string> rows;
  for (const Pair& pair : fusion.pairs) {
    for (int part = 0; part < (fusion.has_complex_pairs ? 2 : 1); ++part) {
      const auto from = [&](std::array<int, 2> x, std::array<int, 2> y) {
        std::array<int, 2> value = pair.first == 0 ? x : y;
        const std::array<int, 2> other = pair.second == 0 ? x : y;
        pair.combine(value[0], value[1], other[0], other[1]);
        return value.at(part);
      };
      const int first = from({1, 0}, {0, 0});
      const int second = from({0, 0}, {1, 0});
      rows.push_back(fmt::format("{{{}, {}, {}, {}}}", first, second,
                                 from({1, 0}, {1, 0}) - first - second,
                                 from({1, 0}, {0, 1}) - first - second));
    }
  }
  return fmt::format(
      "constexpr int crossed_reals = {}, crossing[crossed_reals + 1][4] = {{{}}};\n"
      "constexpr bool crosses_to_complex = {};\n",
      rows.size(), fmt::join(rows, ", "), fusion.has_complex_pairs);
}

std::string downconverter_of(const Fusion& fusion) {
  if (!fusion.downconverter) return "";
  const auto [decimate, taps, bands] = *fusion.downconverter;
  return fmt::format("#define DOWNCONVERTS\nconstexpr int decimate = {}, taps = {}, bands = {};\n",
                     decimate, taps, bands);
}

std::string constants_of(const Shape& shape, const char* name) {
  if (shape.radices.empty()) return "";
  return fmt::format(
      "struct {} {{\n"
      "  static constexpr int size = {}, stages = {}, radices[] = {{{}}}, threads = {};\n"
      "  static constexpr int lanes = {}, blocks = {}, most_values = {}, lane_values = {};\n"
      "  static constexpr bool prefetches = {}, keeps_weights = {}, keeps_twiddles = {};\n"
      "  static constexpr bool warms = {};\n"
      "}};\n",
      name, shape.size, shape.radices.size(), fmt::join(shape.radices, ", "), shape.threads,
      shape.lanes, shape.blocks, shape.most_values(), shape.lane_values(), shape.prefetches,
      shape.keeps_weights, shape.keeps_twiddles, shape.warms);
}

}  // namespace

std::string kernel_text(const Fusion& fusion, const KernelChoice& choice) {
  const std::string constants = fmt::format(
      "#define REAL_INPUT {:d}\nconstexpr int cluster_blocks = {};\n"
      "enum {{ spectra, magnitudes, powers }};\n"
      "enum {{ none, average, maximum, minimum, moments }};\n"
      "constexpr int frame_size = {}, output = {}, reduction = {}, kept_rows = {};\n"
      "constexpr bool real_input = REAL_INPUT, real_samples = {}, has_offset = {}, contiguous = "
      "{};\n"
      "constexpr bool detrends = {}, has_window = {}, keeps_tiny_powers = {};\n"
      "using Total = {};\n",
      !fusion.is_complex(), choice.cluster_blocks, fusion.size, static_cast<int>(fusion.output),
      static_cast<int>(fusion.reduction), choice.kept_rows, !fusion.input.format.complex,
      fusion.input.has_offset, fusion.input.contiguous, fusion.detrends, fusion.has_window,
      fusion.keeps_tiny_powers,
      // A thread's sum of such integers is exact in single precision.
      fusion.input.format.scalar_bits() <= 16 && !fusion.input.has_levels ? "float" : "double");
  return constants + storage_of(fusion.input) + downconverter_of(fusion) + crossing_of(fusion) +
         constants_of(choice.first, "First") + constants_of(choice.second, "Second") +
         shared_parts + kernel_files.at(static_cast<std::size_t>(choice.kind));
}

}  // namespace spectrad
