// The shapes for powers of two are the fastest of those that were timed on an H100. Registers
// decide them, and every GPU has the same number. Other sizes get theirs from a count of
// instructions.
#include "pipeline/cuda/fused/shapes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

namespace spectrad {
namespace {

constexpr int warp_threads = 32;
constexpr int processor_registers = 65536;
constexpr int most_thread_values = 32;
constexpr int most_whole_points = 16384;

bool is_power_of_two(int size) {
  return std::has_single_bit<unsigned>(size);
}

// Stages of one radix, and a last one for what remains.
Shape with_radix(int size, int radix) {
  Shape shape{.size = size, .threads = size / radix};
  for (int left = size; left > 1; left /= shape.radices.back())
    shape.radices.push_back(std::min(left, radix));
  return shape;
}

// About the instructions that one transform takes, those of idle threads included.
double cost_of(const Shape& shape) {
  double instructions = 20;
  for (const int radix : shape.radices)
    instructions += 10 + shape.values_in(radix) * (3 * std::log2(radix) + 7);
  const int first = shape.radices.front();
  const double for_bank_conflicts = first % 2 == 1 || first % 16 == 0 ? 1 : 1.04;
  const double for_registers = 1 + 0.02 * std::max(0, shape.most_values() - 16);
  const double for_short_reads = 1 + 0.05 * std::max(0, 8 - shape.threads);
  return instructions * shape.threads * for_bank_conflicts * for_registers * for_short_reads;
}

struct Room {
  int threads;                      // For one transform.
  int values = most_thread_values;  // That a thread should hold. More count as twice the cost.
};

// Tries every way to go on from the stages that `shape` has so far.
void try_stages(Shape shape, int left, Room room, std::pair<double, Shape>& best) {
  constexpr std::size_t most_stages = 4;
  for (int radix = 2; radix <= most_thread_values && shape.radices.size() < most_stages; ++radix) {
    if (left % radix != 0) continue;
    shape.radices.push_back(radix);
    try_stages(shape, left / radix, room, best);
    shape.radices.pop_back();
  }
  if (left > 1 || shape.radices.size() < 2) return;
  for (const int radix : shape.radices) {
    for (int groups = 1; groups * radix <= most_thread_values; ++groups) {
      shape.threads = static_cast<int>(divide_up(shape.size / radix, groups));
      if (shape.threads > room.threads || shape.most_values() > most_thread_values) continue;
      const double cost = cost_of(shape) * (shape.most_values() > room.values ? 2 : 1);
      // Of equals, the one that begins with small radices comes first, and needs fewer registers.
      if (cost < best.first * (1 - 1e-9)) best = {cost, shape};
    }
  }
}

Shape cheapest_shape(int size, Room room) {
  std::pair best(std::numeric_limits<double>::infinity(), Shape{});
  try_stages({.size = size}, size, room, best);
  return best.second;
}

// The registers that the ending keeps for each bin.
int registers_of_sums(const Fusion& fusion) {
  if (!fusion.pairs.empty()) return 6;
  return fusion.reduction == Reduction::moments ? 4 : fusion.reduction == Reduction::none ? 0 : 1;
}

// True for the work that the shapes were timed with.
bool is_plain(const Fusion& fusion) {
  return registers_of_sums(fusion) <= 1 && !fusion.detrends;
}

// For a shape that was not timed: it keeps little, and is given the registers that it needs.
void spare_registers(Shape& shape, int samples_per_value, int for_each_bin) {
  const int weights = samples_per_value * shape.values_in(shape.radices.front());
  shape.keeps_twiddles = shape.prefetches = false;
  shape.keeps_weights = weights <= 20 && for_each_bin <= 1;
  const int registers = std::max(
      128, 2 * shape.most_values() + 64 + for_each_bin * shape.values_in(shape.radices.back()));
  const Count threads = round_up(shape.block_threads(), warp_threads);
  shape.blocks =
      static_cast<int>(std::clamp<Count>(processor_registers / (registers * threads), 1, 8));
}

// True if a sample is loaded as one small word, which can wait in a register for the next frame.
// The bytes of a packed sample are put together as soon as they are loaded, so nothing would
// overlap.
bool is_worth_prefetching(const Fusion& fusion) {
  return fusion.input.format.sample_bits() <= 32 && !fusion.input.has_codes();
}

Shape timed_whole_shape(int size, const Fusion& fusion) {
  const bool complex = fusion.is_complex();
  const bool is_wide = size > 8192 || (complex && (size == 512 || size == 1024 || size == 8192));
  Shape shape = with_radix(size, is_wide ? 32 : size > 64 ? 16 : size > 16 ? 8 : 4);
  shape.lanes = std::max(1, 128 / shape.threads);
  shape.blocks = std::max(1, (is_wide ? 384 : 512) / shape.block_threads());
  shape.prefetches =
      complex && is_worth_prefetching(fusion) && (is_wide ? size == 8192 : size < 4096);
  shape.keeps_weights = shape.keeps_twiddles = size <= 8192;
  shape.warms = size > 8192;
  // A last stage of several groups would need the seeds of each, and there is no room for those.
  if (size > 8192) std::swap(shape.radices[1], shape.radices[2]);
  if (size == 4096 && complex && fusion.input.contiguous && is_worth_prefetching(fusion)) {
    shape.threads = 128;
    shape.blocks = 3;
    shape.keeps_twiddles = false;
    shape.warms = true;
  }
  if (size == 1024 && is_wide && is_worth_prefetching(fusion)) {
    shape.blocks = 2;
    shape.prefetches = true;
  }
  return shape;
}

// Chooses the number of lanes so that few threads of the block's last warp are idle.
void fill_warps(Shape& shape) {
  const auto idle_share = [&shape](int lanes) {
    const int threads = lanes * shape.threads;
    return static_cast<double>(round_up(threads, warp_threads)) / threads;
  };
  shape.lanes = std::max(1, 128 / shape.threads);
  for (int lanes = shape.lanes; lanes * shape.threads <= 256; ++lanes) {
    if (idle_share(lanes) < 0.9 * idle_share(shape.lanes)) shape.lanes = lanes;
  }
}

// Nearly all its work is the filter, so the transform is given as few registers as it can do with.
Shape downconverting_shape(const Fusion& fusion) {
  constexpr int thread_values = 16;
  Shape shape = cheapest_shape(static_cast<int>(fusion.size), {384, thread_values});
  fill_warps(shape);
  shape.keeps_twiddles = shape.keeps_weights = false;
  const Count run = divide_up(shape.size, shape.threads);
  const Count rows = round_up(shape.threads * run + fusion.downconverter->taps - 1, shape.threads);
  shape.least_lane_values = static_cast<int>(rows + rows / run);
  shape.blocks = registers_of_sums(fusion) <= 1 && run <= thread_values
                     ? std::max(1, 384 / shape.block_threads())
                     : 1;
  return shape;
}

Shape whole_shape(const Fusion& fusion) {
  if (fusion.downconverter) return downconverting_shape(fusion);
  const int width = fusion.is_complex() ? 1 : 2;
  const auto size = static_cast<int>(fusion.size / width);
  if (is_power_of_two(size) && is_plain(fusion)) return timed_whole_shape(size, fusion);
  Shape shape = cheapest_shape(size, {768});
  fill_warps(shape);
  spare_registers(shape, width, registers_of_sums(fusion));
  return shape;
}

// A block takes several neighbouring columns or rows, so that it reads whole lines of memory.
void fit_lanes(Shape& shape, int most_threads, const GpuLimits& gpu) {
  shape.lanes = std::max(16, 4096 / shape.size / 16 * 16);
  while (shape.shared_bytes() > gpu.shared_bytes || shape.block_threads() > most_threads)
    shape.lanes /= 2;
}

Shape timed_pass_shape(int size, const GpuLimits& gpu) {
  Shape shape = with_radix(size, size < 1024 ? 16 : 32);
  fit_lanes(shape, size < 1024 ? 512 : 256, gpu);
  shape.blocks = size < 1024 ? std::max(1, 512 / shape.block_threads()) : 1;
  return shape;
}

bool is_timed_pass(int size) {
  return is_power_of_two(size) && size <= 1024;
}

// Samples are small and come from the cache, so several small blocks do best: one computes while
// another reads.
Shape columns_shape(int size, const Fusion& fusion, const GpuLimits& gpu) {
  Shape shape;
  if (is_timed_pass(size)) {
    shape = timed_pass_shape(size, gpu);
    shape.prefetches = is_worth_prefetching(fusion);
  } else {
    shape = cheapest_shape(size, {size <= 2048 ? 128 : 512, size <= 1024 ? 16 : 32});
    const bool has_small_samples = fusion.input.format.sample_bits() <= 32;
    fit_lanes(shape, has_small_samples && shape.threads <= 64 ? 256 : 512, gpu);
  }
  // A second column's samples and weights need as many registers as sums would.
  if (!fusion.is_complex()) {
    spare_registers(shape, 2, 2);
  } else if (!is_timed_pass(size) || fusion.detrends) {
    spare_registers(shape, 1, 0);
    shape.prefetches = is_worth_prefetching(fusion) && shape.most_values() <= 12;
  }
  return shape;
}

// The matrix comes from memory, so few threads for a row and many rows do best, with the next
// frame's lines asked for ahead.
Shape rows_shape(int size, const Fusion& fusion, const GpuLimits& gpu) {
  const int sums = registers_of_sums(fusion);
  if (is_timed_pass(size) && sums <= 1) return timed_pass_shape(size, gpu);
  Shape shape = sums <= 1 ? cheapest_shape(size, {32}) : Shape{};
  if (shape.radices.empty()) shape = cheapest_shape(size, {size <= 2048 ? 128 : 512});
  fit_lanes(shape, 512, gpu);
  spare_registers(shape, 0, sums);
  shape.warms = shape.lanes >= 16;
  return shape;
}

// None unless the frame is long, complex and plain, and the GPU has clusters.
std::optional<KernelChoice> in_cluster(const Fusion& fusion, const GpuLimits& gpu) {
  constexpr int blocks = 8;  // The most that every such GPU allows.
  constexpr int rows = 32;
  const auto length = static_cast<int>(fusion.size / rows);
  if (gpu.architecture < 90 || !fusion.is_complex() || !is_plain(fusion) ||
      !fusion.input.contiguous || fusion.reduction == Reduction::none ||
      (fusion.size != 32768 && fusion.size != 65536 && fusion.size != 131072)) {
    return std::nullopt;
  }
  const Shape columns{.size = rows, .radices = {rows}, .keeps_weights = false, .warms = true};
  Shape row{length, length == 1024 ? std::vector{32, 32} : std::vector{16, length / 512, 32},
            length / rows};
  row.lanes = rows / blocks;
  row.blocks = length == 1024 ? 3 : 4096 / length;
  row.keeps_twiddles = length == 1024;
  if (row.shared_bytes() > gpu.shared_bytes) return std::nullopt;
  return KernelChoice{KernelChoice::Kind::cluster, columns, row, blocks};
}

KernelChoice in_two_passes(const Fusion& fusion, const GpuLimits& gpu) {
  const int width = fusion.is_complex() ? 1 : 2;
  auto row = static_cast<int>(std::sqrt(fusion.size));
  while (fusion.size % row != 0 || row % width != 0) --row;
  KernelChoice choice{KernelChoice::Kind::two_passes,
                      columns_shape(static_cast<int>(fusion.size / row), fusion, gpu),
                      rows_shape(row, fusion, gpu)};
  choice.columns = row / width;
  // The columns of real samples have half spectra, so only about half of the rows are needed.
  const int rows = fusion.is_complex() ? choice.first.size : choice.first.size / 2 + 1;
  choice.kept_rows = static_cast<int>(round_up(rows, choice.second.lanes));
  return choice;
}

}  // namespace

int Shape::values_in(int radix) const {
  return radix * static_cast<int>(divide_up(size / radix, threads));
}

int Shape::most_values() const {
  int most = 0;
  for (const int radix : radices) most = std::max(most, values_in(radix));
  return most;
}

// The distance between two lanes is odd, which keeps them out of each other's banks.
int Shape::lane_values() const {
  return std::max(least_lane_values,
                  radices.front() % 2 == 0 ? size + size / radices.front() : size) |
         1;
}

KernelChoice choose_kernel(const Fusion& fusion, const GpuLimits& gpu) {
  if (fusion.size <= most_whole_points) {
    if (const Shape whole = whole_shape(fusion); whole.shared_bytes() <= gpu.shared_bytes)
      return {KernelChoice::Kind::whole, whole};
  }
  return in_cluster(fusion, gpu).value_or(in_two_passes(fusion, gpu));
}

}  // namespace spectrad
