// Compiles the kernels that a worker makes at run time, with this build's NVRTC and without a GPU:
// `compile-kernels COUNT` takes so many fused kernels from a fixed seed, and a user's kernel.
#include <fmt/core.h>

#include <array>
#include <random>

#include "pipeline/cuda/fused/kernels.hpp"
#include "pipeline/cuda/fused/text.hpp"
#include "pipeline/cuda/nvrtc_kernel.hpp"

namespace spectrad {
namespace {

// Whole frames, frames on a cluster, and frames in two passes. Their number has no factor in common
// with that of the GPUs, so the two lists meet in every way.
constexpr std::array<Count, 7> sizes{4096, 131072, 1000, 30720, 16384, 1 << 20, 64};
constexpr std::array gpus{GpuLimits{90, false, 132, 227 * 1024}, GpuLimits{75, true, 40, 64 * 1024},
                          GpuLimits{86, false, 84, 99 * 1024}};

Fusion draw(Count size, std::mt19937& dice) {
  using enum Scalar;
  const auto one_in = [&dice](unsigned count) { return dice() % count == 0; };
  constexpr std::array scalars{i8, u8, i16, i24, f32, i4, i10};
  Fusion fusion{.size = size,
                .input = {{scalars.at(dice() % scalars.size()), !one_in(3), one_in(4)}, true},
                .detrends = one_in(4),
                .has_window = !one_in(4),
                .ends_program = true,
                .output = static_cast<Fusion::Output>(dice() % 3)};
  fusion.input.has_offset = fusion.input.format.scalar == u8;
  constexpr std::array reductions{Reduction::average, Reduction::max, Reduction::moments};
  if (fusion.output == Fusion::Output::powers) fusion.reduction = reductions.at(dice() % 3);
  return fusion;
}

void compile_fused(const Fusion& fusion, const GpuLimits& gpu) {
  const KernelChoice choice = choose_kernel(fusion, gpu);
  fmt::print("{} of {} for sm_{}: {}\n", fusion.size, fusion.input.format.full_name(),
             gpu.architecture,
             std::array{"whole", "cluster", "two passes"}.at(static_cast<int>(choice.kind)));
  compile_fused_text(gpu, kernel_text(fusion, choice));
}

void compile_all(std::size_t count) {
  const Fusion usual{.size = 131072,
                     .input = {.format = {Scalar::i8}, .from_samples = true},
                     .has_window = true,
                     .ends_program = true,
                     .output = Fusion::Output::powers,
                     .reduction = Reduction::average};
  compile_fused(usual, gpus.front());
  Fusion crossed = usual;
  crossed.size = 4096;
  crossed.pairs = {Pair{0, 1}};
  crossed.has_complex_pairs = crossed.input.among_channels = true;
  compile_fused(crossed, gpus.front());
  Fusion zoomed = usual;
  zoomed.size = 1000;
  zoomed.downconverter = {10, 56, 3};
  compile_fused(zoomed, gpus.at(1));

  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (std::size_t turn = 0; turn < count; ++turn)
    compile_fused(draw(sizes.at(turn % sizes.size()), dice), gpus.at(turn % gpus.size()));

  Pass pass;
  pass.sweep.rank = 1;
  pass.sweep.complex_output = true;
  pass.kernel = {.body = "polar(abs(x), sin(arg(x)) + i)", .complex_output = true};
  for (const Precision precision : {Precision::single, Precision::dual})
    try_nvrtc(KernelSource(pass, precision));
}

}  // namespace
}  // namespace spectrad

int main(int count, char** arguments) try {
  spectrad::compile_all(count > 1 ? std::stoul(arguments[1]) : 0);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
