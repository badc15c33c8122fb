#include "pipeline/cuda/fused/kernels.hpp"

#include <algorithm>
#include <semaphore>
#include <thread>

#include "pipeline/cuda/fused/call.hpp"
#include "pipeline/cuda/fused/text.hpp"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {
namespace {

using KernelKind = KernelChoice::Kind;

std::future<std::string> compile_soon(const std::string& text) {
  static std::counting_semaphore<> cores(std::max(1U, std::thread::hardware_concurrency()));
  cores.acquire();
  return std::async(std::launch::async, [text, &gpu = GpuLimits::get()] {
    const std::shared_ptr<void> release(nullptr, [](void* /*none*/) { cores.release(); });
    return compile_fused_text(gpu, text);
  });
}

// The frames of a call, and how they are grouped into sums.
struct Workload {
  Count frames;
  Count group_frames;
  Count rows;  // Channels, or pairs of them.
};

// Strips as long as they may be, but so that they fill the GPU's places a whole number of times.
Count length_that_fills(const Workload& work, Count places) {
  const Count all = work.frames * work.rows;
  return divide_up(all, places * divide_up(all, places * most_single_terms));
}

// Each strip takes a block for each of its tiles, and beginning a block costs about two frames.
Count length_that_ends_first(const Workload& work, Count tiles, Count resident_blocks) {
  const Count group = work.group_frames;
  const auto turns = [&](Count length) {
    const Count strips = work.frames * work.rows / group * divide_up(group, length);
    return divide_up(strips * tiles, resident_blocks) * (length + 2);
  };
  Count best = 1;
  for (Count length = 2; length <= most_single_terms; ++length) {
    if (turns(length) < turns(best)) best = length;
  }
  return best;
}

void cut_strips(FusedCall& call, const Workload& work, Count longest) {
  const Count group = work.group_frames;
  call.group_frames = static_cast<int>(group);
  call.strip_frames = static_cast<int>(divide_up(group, divide_up(group, longest)));
  call.group_strips = static_cast<int>(divide_up(group, call.strip_frames));
  call.strips = static_cast<int>(work.frames * work.rows / group * call.group_strips);
}

}  // namespace

std::string compile_fused_text(const GpuLimits& gpu, const std::string& text) {
  return compile_for(gpu, text, {"-default-device", "-w"});
}

struct FusedKernels::Family {
  struct Loaded {
    JitKernel kernel;
    Count resident_blocks;
  };

  KernelChoice choice;
  std::future<std::string> image;
  std::vector<Loaded> passes;
};

class FusedKernels::Launcher final : public Fused {
 public:
  Launcher(const Fusion& fusion, const Family& family, const FusedKernels& owner)
      : sides_(fusion.pairs.empty() ? 1 : 2), family_(family), owner_(owner) {}

  bool takes_any_batch() const override { return family_.choice.kind != KernelKind::two_passes; }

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
                   reinterpret_cast<const double*>(owner_.means_.get()),
                   owner_.between_.get(),
                   sweep.target.data,
                   sweep.target.channels,
                   static_cast<float>(source.offset),
                   static_cast<int>(sweep.channels),
                   reinterpret_cast<const float*>(sweep.downconverter_tables[0]),
                   reinterpret_cast<const unsigned long long*>(sweep.downconverter_tables[1]),
                   static_cast<long long>(sweep.first_sample),
                   sweep.frame_samples};
    const bool stores = sweep.target.reduction == Reduction::none;
    const Workload work{sweep.frames, stores ? sweep.frames : sweep.target.sum_frames,
                        sweep.channels / sides_};
    takes_any_batch() ? launch_one(call, work) : launch_two(sweep, call, work);
  }

 private:
  // A block takes several strips at once, or a cluster of blocks takes one.
  void launch_one(FusedCall call, const Workload& work) const {
    const KernelChoice& choice = family_.choice;
    const auto& [kernel, resident] = family_.passes.front();
    const Count clusters = resident / choice.cluster_blocks;
    cut_strips(call, work, length_that_fills(work, clusters * choice.first.lanes));
    const Count used = std::min(clusters, divide_up(call.strips, choice.first.lanes));
    kernel.launch(used * choice.cluster_blocks, 1, &call, owner_.stream_.get());
  }

  void launch_two(SweepCall sweep, const FusedCall& call, const Workload& work) const {
    const KernelChoice& choice = family_.choice;
    sweep.totals = reinterpret_cast<double*>(owner_.means_.get());
    if (sweep.sweep.detrend) launch_means(sweep, owner_.stream_.get());
    launch_tiles(family_.passes.front(), divide_up(choice.columns, choice.first.lanes), call,
                 {work.frames, work.frames, sweep.channels});
    launch_tiles(family_.passes.back(), choice.kept_rows / choice.second.lanes, call, work);
  }

  void launch_tiles(const Family::Loaded& pass, Count tiles, FusedCall call,
                    const Workload& work) const {
    constexpr int tallest_grid = 65535;
    cut_strips(call, work, length_that_ends_first(work, tiles, pass.resident_blocks));
    pass.kernel.launch(tiles, std::min(tallest_grid, call.strips), &call, owner_.stream_.get());
  }

  const Count sides_;
  const Family& family_;
  const FusedKernels& owner_;
};

FusedKernels::FusedKernels(Backend& backend, const CudaStream& stream)
    : backend_(backend), stream_(stream) {}

FusedKernels::~FusedKernels() = default;

std::unique_ptr<Fused> FusedKernels::plan(const Fusion& fusion, Count most_at_once) {
  const KernelChoice choice = choose_kernel(fusion, GpuLimits::get());
  const std::string text = kernel_text(fusion, choice);
  std::unique_ptr<Family>& family = families_[text];
  if (!family) family = std::make_unique<Family>(Family{choice, compile_soon(text)});
  if (choice.kind == KernelKind::two_passes) {
    backend_.grow(between_, most_at_once * choice.kept_rows * choice.second.size * 8);
    if (fusion.detrends) backend_.grow(means_, most_at_once * 2 * Count{sizeof(double)});
  }
  return std::make_unique<Launcher>(fusion, *family, *this);
}

void FusedKernels::finish_compiling() {
  for (const auto& [text, family] : families_) {
    if (!family->image.valid()) continue;
    const KernelChoice& choice = family->choice;
    const auto load = [&choice, &passes = family->passes, image = family->image.get()](
                          const char* name, const Shape& shape) {
      const JitKernel kernel(image, name, shape.block_threads(), shape.shared_bytes());
      passes.push_back({kernel, kernel.resident_blocks(choice.cluster_blocks)});
    };
    if (choice.kind == KernelKind::whole) load("whole", choice.first);
    if (choice.kind == KernelKind::cluster) load("cluster", choice.second);
    if (choice.kind != KernelKind::two_passes) continue;
    load("columns", choice.first);
    load("rows", choice.second);
  }
}

}  // namespace spectrad
