#include "pipeline/cuda/fused.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <semaphore>
#include <thread>

#include "pipeline/cuda/fused_call.hpp"

namespace spectrad {

// How the threads of a block share out transforms of one size. The choices below are the fastest
// of those that were timed on an H100. Registers decide them, and every GPU has the same number.
struct Shape {
  int size = 0;
  int radix = 16;
  int lanes = 1;   // Transforms in a block.
  int blocks = 1;  // That the compiler has to leave room for on a processor.
  bool prefetches = false;
  bool keeps_weights = true;

  int threads() const { return lanes * size / radix; }
  int shared_bytes() const { return lanes * ((size + size / radix) | 1) * 8; }
};

namespace {

constexpr const char* kernels =
#include "fused_kernels.text"
    ;

// True if a sample is loaded as one small word, which can wait in a register for the next frame.
// The bytes of a packed sample are put together as soon as they are loaded, so nothing would
// overlap.
bool is_worth_prefetching(const Fusion& fusion) {
  return fusion.format.sample_bits() <= 32 && !fusion.reads_codes();
}

Shape whole_shape(const Fusion& fusion) {
  const bool complex = fusion.format.complex;
  Shape shape{static_cast<int>(complex ? fusion.size : fusion.size / 2)};
  if (shape.size <= 64) shape.radix = shape.size == 16 ? 4 : 8;
  if (shape.size > 8192 ||
      (complex && (shape.size == 512 || shape.size == 1024 || shape.size == 8192)))
    shape.radix = 32;
  shape.lanes = std::max(1, 128 / shape.threads());
  shape.blocks = std::max(1, (shape.radix == 32 ? 384 : 512) / shape.threads());
  shape.prefetches = complex && is_worth_prefetching(fusion) &&
                     (shape.radix == 32 ? shape.size == 8192 : shape.size < 4096);
  shape.keeps_weights = shape.size <= 8192;
  if (shape.size == 1024 && shape.radix == 32 && is_worth_prefetching(fusion)) {
    shape.blocks = 2;
    shape.prefetches = true;
  }
  return shape;
}

Shape pass_shape(int size, const GpuLimits& gpu) {
  Shape shape{size, size < 1024 ? 16 : 32, size < 1024 ? std::max(16, 4096 / size) : 8};
  while (shape.shared_bytes() > gpu.shared_bytes) shape.lanes /= 2;
  shape.blocks = shape.radix == 32 ? 1 : std::max(1, 512 / shape.threads());
  return shape;
}

// One shape for a frame that fits on chip, or else one for its columns and one for its rows.
std::vector<Shape> choose_shapes(const Fusion& fusion, const GpuLimits& gpu) {
  if (fusion.size <= 16384) {
    if (const Shape whole = whole_shape(fusion); whole.shared_bytes() <= gpu.shared_bytes)
      return {whole};
  }
  const int row = 1 << (std::countr_zero<std::uint64_t>(fusion.size) / 2);
  std::vector shapes{pass_shape(static_cast<int>(fusion.size / row), gpu), pass_shape(row, gpu)};
  shapes.front().prefetches = is_worth_prefetching(fusion);
  return shapes;
}

// What the kernels need to know of the stored numbers.
std::string storage_of(const Fusion& fusion) {
  const SampleFormat& format = fusion.format;
  if (fusion.reads_codes()) {
    const Unpacker unpacker = unpacker_for(format);
    return fmt::format("#define UNPACKER {{{}, {}, {}, {}}}\nconstexpr bool has_levels = {};\n",
                       unpacker.bits, unpacker.parts, unpacker.high_first, unpacker.is_signed,
                       fusion.has_levels);
  }
  constexpr std::array types{
      "signed char", "unsigned char", "short", "unsigned short", "Int24", "", "", "float"};
  return fmt::format(
      "struct Int24;\nusing Stored = {};\n"
      "constexpr bool big_endian = {}, scrubs = {}, signed_bytes = {};\n",
      types.at(static_cast<std::size_t>(format.scalar)), format.big_endian,
      fusion.from_samples && format.floating(), format.scalar == Scalar::i8);
}

std::string constants_for(const Fusion& fusion, const std::vector<Shape>& shapes) {
  std::string text =
      storage_of(fusion) +
      fmt::format(
          "#define PASSES {}\n#define REAL_INPUT {:d}\n"
          "enum {{ spectra, magnitudes, powers }};\nenum {{ none, average, maximum, minimum }};\n"
          "constexpr int frame_size = {}, output = {}, reduction = {};\n"
          "constexpr bool real_input = REAL_INPUT, has_offset = {}, contiguous = {}, has_window = "
          "{}, "
          "keeps_tiny_powers = {};\n",
          shapes.size(), !fusion.format.complex, fusion.size, static_cast<int>(fusion.output),
          static_cast<int>(fusion.reduction), fusion.has_offset, fusion.contiguous,
          fusion.has_window, fusion.keeps_tiny_powers);
  for (const Shape& shape : shapes) {
    text += fmt::format(
        "constexpr int {0}_size = {1}, {0}_radix = {2}, {0}_lanes = {3}, {0}_blocks = {4};\n"
        "constexpr bool {0}_prefetches = {5}, {0}_keeps_weights = {6};\n",
        &shape == &shapes.front() ? "first" : "second", shape.size, shape.radix, shape.lanes,
        shape.blocks, shape.prefetches, shape.keeps_weights);
  }
  return text;
}

std::future<std::string> compile_soon(const std::string& constants) {
  static std::counting_semaphore<> cores(std::max(1U, std::thread::hardware_concurrency()));
  cores.acquire();
  return std::async(std::launch::async, [constants, &gpu = GpuLimits::get()] {
    const std::shared_ptr<void> release(nullptr, [](void* /*none*/) { cores.release(); });
    return compile_for(gpu, constants + kernels, {"-default-device", "-w"});
  });
}

// Strips as long as they may be, but so that they fill the GPU's places a whole number of times.
void cut_strips(FusedCall& call, Count frames, Count group_frames, Count places) {
  const Count rows = frames * call.channels;
  const Count waves = divide_up(rows, places * most_single_terms);
  const Count longest = std::min(group_frames, divide_up(rows, places * waves));
  call.group_frames = static_cast<int>(group_frames);
  call.strip_frames = static_cast<int>(divide_up(group_frames, divide_up(group_frames, longest)));
  call.group_strips = static_cast<int>(divide_up(group_frames, call.strip_frames));
  call.strips = static_cast<int>(rows / group_frames * call.group_strips);
}

}  // namespace

struct FusedKernels::Family {
  struct Loaded {
    JitKernel kernel;
    Count resident_blocks = kernel.resident_blocks();
  };

  std::vector<Shape> shapes;
  Count kept_rows = 0;  // Between two passes.
  std::future<std::string> image;
  std::vector<Loaded> passes;
};

class FusedKernels::Launcher final : public Fused {
 public:
  Launcher(const Family& family, const FusedKernels& owner) : family_(family), owner_(owner) {}

  bool takes_any_batch() const override { return family_.shapes.size() == 1; }

  void run(const SweepCall& sweep) override {
    const Source& source = sweep.source;
    FusedCall call{source.data,
                   source.base,
                   source.first,
                   source.frame_stride,
                   source.element_stride,
                   source.channel_stride,
                   source.run,
                   source.run_stride,
                   source.channel_gains,
                   source.levels,
                   reinterpret_cast<const float*>(sweep.tables[0]),
                   owner_.between_.get(),
                   sweep.target.data,
                   sweep.target.channels,
                   static_cast<float>(source.offset),
                   static_cast<int>(sweep.channels)};
    const Count group_frames =
        sweep.target.reduction == Reduction::none ? sweep.frames : sweep.target.sum_frames;
    const Shape& first = family_.shapes.front();
    if (takes_any_batch()) {
      const auto& [kernel, resident] = family_.passes.front();
      cut_strips(call, sweep.frames, group_frames, resident * first.lanes);
      return kernel.launch(std::min(resident, divide_up(call.strips, first.lanes)), 1, &call,
                           owner_.stream_.get());
    }
    const Shape& second = family_.shapes.back();
    launch_tiles(family_.passes.front(), second.size / first.lanes, call, sweep.frames,
                 sweep.frames);
    launch_tiles(family_.passes.back(), family_.kept_rows / second.lanes, call, sweep.frames,
                 group_frames);
  }

 private:
  void launch_tiles(const Family::Loaded& pass, Count tiles, FusedCall call, Count frames,
                    Count group_frames) const {
    const Count places = std::max<Count>(1, pass.resident_blocks / tiles);
    cut_strips(call, frames, group_frames, places);
    pass.kernel.launch(tiles, std::min<Count>(places, call.strips), &call, owner_.stream_.get());
  }

  const Family& family_;
  const FusedKernels& owner_;
};

FusedKernels::FusedKernels(Backend& backend, const CudaStream& stream)
    : backend_(backend), stream_(stream) {}

FusedKernels::~FusedKernels() = default;

std::unique_ptr<Fused> FusedKernels::plan(const Fusion& fusion, Count most_at_once) {
  const std::vector<Shape> shapes = choose_shapes(fusion, GpuLimits::get());
  const std::string constants = constants_for(fusion, shapes);
  std::unique_ptr<Family>& family = families_[constants];
  if (!family) {
    const Count rows = shapes.front().size;
    family = std::make_unique<Family>(
        Family{shapes, fusion.format.complex ? rows : rows / 2 + shapes.back().lanes,
               compile_soon(constants)});
  }
  if (shapes.size() == 2)
    backend_.grow(between_, most_at_once * family->kept_rows * shapes.back().size * 8);
  return std::make_unique<Launcher>(*family, *this);
}

void FusedKernels::finish_compiling() {
  for (const auto& [constants, family] : families_) {
    if (!family->image.valid()) continue;
    const std::string image = family->image.get();
    for (const Shape& shape : family->shapes) {
      const char* name = family->shapes.size() == 1 ? "whole"
                         : family->passes.empty()   ? "columns"
                                                    : "rows";
      family->passes.push_back({JitKernel(image, name, shape.threads(), shape.shared_bytes())});
    }
  }
}

}  // namespace spectrad
