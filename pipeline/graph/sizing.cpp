#include "pipeline/graph/sizing.hpp"

#include <algorithm>
#include <numeric>

#include "pipeline/graph/task.hpp"

namespace spectrad {
namespace {

// With this many bytes of samples for each byte of a partial sum, sending and merging the sum cost
// a few percent.
constexpr Count samples_per_sum = 32;

// Even large frames share their launches with a few others.
constexpr Count frames_per_batch = 4;

// A result of up to so many blocks is made in one task. Its short last block and its finishing
// task would otherwise take half of a device's slots, and leave the link idle.
constexpr Count blocks_of_short_result = 3;

// A task of some planar channels has this many frames in a partial sum, if it can.
constexpr Count frames_per_sum = 16;

// A derived ring's frames may overlap by seconds of results, which each block uploads again. So its
// blocks are at least so many times as long as the overlap.
constexpr Count block_overlaps = 2;

double fan_out(const RingPlan& plan, const ProductPlan& product) {
  return static_cast<double>(product.result_channels(plan.layout.channels)) /
         static_cast<double>(plan.layout.channels);
}

// The bytes of results that come of one sample of one channel.
double output_per_sample(const RingPlan& plan) {
  double bytes = 0;
  for (const ProductPlan& product : plan.products) {
    bytes += fan_out(plan, product) *
             static_cast<double>(product.result_bytes() + product.weight_bytes() +
                                 product.mark_bytes()) /
             static_cast<double>(product.footprint.hop) /
             static_cast<double>(product.result_frames);
  }
  return bytes;
}

// What one sample of one channel adds to a task, in bytes: in, out, or their worth in transforms.
double load_per_sample(const RingPlan& plan) {
  double points = 0;
  for (const ProductPlan& product : plan.products) {
    // Sums that are added to as they go take no memory for each frame, and far less time.
    constexpr double folded_share = 1.0 / 32;
    points +=
        std::max(1.0, fan_out(plan, product) * (product.folds_as_it_goes() ? folded_share : 1)) *
        static_cast<double>(product.footprint.points) / static_cast<double>(product.footprint.hop);
  }
  return std::max(
      {static_cast<double>(plan.layout.channel_bits()) / 8, output_per_sample(plan), points / 2});
}

// So many samples make the product's partial sum small beside them. More than a result's would not
// help.
Count samples_worth_a_sum(const RingPlan& plan, const ProductPlan& product) {
  const Count samples = samples_per_sum * product.sum_channels(plan.layout.channels) *
                        product.sum_bytes() * 8 / plan.layout.sample_bits();
  return product.footprint.hop * std::min(product.result_frames, samples / product.footprint.hop);
}

// A run's samples stay in the ring until it is done. So the ring has to hold a run for each device,
// one that waits and one that is being filled. The whole results of a run wait for its end too.
Count choose_run_blocks(const RingPlan& plan, const TaskSizes& sizes, Count devices) {
  const Count spare = plan.ring_samples() - plan.longest_span() - plan.held_samples;
  const Count most = spare / (devices + 2);
  const Count short_result =
      std::min(blocks_of_short_result, most / sizes.block_samples) * sizes.block_samples;
  Count wanted = 0;
  Count sum_bytes = 0;
  for (const ProductPlan& product : plan.products) {
    wanted = std::max(wanted, samples_worth_a_sum(plan, product));
    if (product.reduces() && product.result_frames <= short_result / product.footprint.hop)
      wanted = std::max(wanted, product.result_frames * product.footprint.hop);
    sum_bytes += product.sum_channels(sizes.channels) * product.sum_bytes();
  }
  const double by_output = 2 * static_cast<double>(sum_bytes) /
                           (output_per_sample(plan) * static_cast<double>(sizes.channels));
  // A run that fell just short of a result would split every one.
  wanted = round_up(wanted, sizes.block_samples);
  const double samples = std::min(static_cast<double>(std::min(wanted, most)), by_output);
  return std::clamp<Count>(static_cast<Count>(samples) / sizes.block_samples, 1,
                           limits::run_blocks);
}

Count largest_output(RingPlan plan, const TaskSizes& sizes) {
  plan.sizes = sizes;
  Task task{.channels = {0, sizes.channels}};
  for (const ProductPlan& product : plan.products) {
    const Count partial = product.reduces() ? 1 : 0;
    // A finishing task needs one sum and one result, so it fits too.
    task.add({.head_frames = partial, .results = plan.run_results(product), .tail_frames = partial},
             product);
  }
  return task.output.count;
}

// How far a block reaches back, into samples that earlier blocks have read.
Count longest_overlap(const RingPlan& plan) {
  Count longest = 0;
  for (const ProductPlan& product : plan.products)
    longest = std::max(longest, product.footprint.span - product.footprint.hop);
  return longest;
}

// A ring that only just holds a frame would make its input and the devices take turns.
Count comfortable_ring_bytes(const RingPlan& plan) {
  const Count least = least_ring_bytes(plan);
  const Count for_batches = std::min(8 * frames_per_batch * least, 256 * MiB);
  return std::max(for_batches, least + std::min(2 * least, 2 * GiB));
}

TaskSizes sizes_for_whole_frames(const RingPlan& plan, Count task_bytes, Count devices,
                                 Count most_bytes) {
  const SampleLayout& layout = plan.layout;
  const Count span = plan.longest_span();
  // Every device needs a few blocks in hand while the input fills others.
  const Count ring_share = plan.ring_bytes / std::max<Count>(8, 4 * devices);
  const auto samples_in = [&](Count bytes) {
    const auto by_load = static_cast<Count>(static_cast<double>(bytes) / load_per_sample(plan));
    return std::max<Count>(1, std::min(by_load, 8 * ring_share / layout.channel_bits()));
  };
  const Count task_samples = samples_in(task_bytes);

  TaskSizes sizes{.block_samples = std::max<Count>(1, task_samples / layout.channels),
                  .channels = layout.channels};
  const bool has_large_granules =
      layout.has_long_runs() && layout.granule_bytes() > std::min(task_bytes, ring_share) / 4;
  Count group = 1;
  for (const ProductPlan& product : plan.products) group = std::lcm(group, product.channel_group());
  if (layout.has_long_runs() && (group == 1 || group < layout.channels)) {
    for (const ProductPlan& product : plan.products) {
      const Count wanted = product.footprint.hop * std::min(product.result_frames, frames_per_sum);
      sizes.block_samples = std::max(
          sizes.block_samples, std::min({wanted, task_samples / group, plan.ring_samples() / 3}));
    }
    const Count fitting = task_samples / std::max(sizes.block_samples, span);
    sizes.channels = std::clamp(round_down(fitting, group), group, layout.channels);
    sizes.gathered = sizes.channels < layout.channels || has_large_granules;
    return sizes;
  }
  sizes.gathered = has_large_granules;
  for (const ProductPlan& product : plan.products) {
    const Count hop = product.footprint.hop;
    const Count wanted = std::max(frames_per_batch * hop, samples_worth_a_sum(plan, product));
    const Count affordable = round_down(samples_in(most_bytes) / layout.channels, hop);
    sizes.block_samples = std::max(sizes.block_samples, std::min(wanted, affordable));
  }
  return sizes;
}

// The most of the ring that so many samples, beginning anywhere, can touch.
Count reach_of(const RingPlan& plan, Count samples) {
  const Count granule = plan.layout.granule_samples();
  return std::min(plan.layout.bytes_of(round_up(samples + granule - 1, granule)), plan.ring_bytes);
}

// The most that is uploaded for so many samples of one channel, which may begin inside a byte.
Count gathered_bytes(const RingPlan& plan, Count samples) {
  const Count step = plan.layout.format.byte_step();
  return plan.layout.format.bytes_of(round_up(samples + step - 1, step));
}

void make_room_for_blocks(const RingPlan& plan, TaskSizes& sizes) {
  const Count samples =
      std::min(sizes.block_samples - 1 + plan.longest_span(), plan.ring_samples());
  sizes.reach_bytes = reach_of(plan, samples + sizes.run_samples() - sizes.block_samples);
  sizes.input_bytes =
      sizes.gathered ? sizes.channels * gathered_bytes(plan, samples) : reach_of(plan, samples);
  for (const ProductPlan& product : plan.products) {
    sizes.input_bytes =
        std::max(sizes.input_bytes, product.sum_channels(sizes.channels) * product.sum_bytes());
  }
  sizes.output_bytes = largest_output(plan, sizes);
}

void make_room_for_slabs(const RingPlan& plan, const ProductPlan& product, TaskSizes& sizes) {
  const Round& first = product.rounds.front();
  const Count samples = product.footprint.span / first.planes * first.thickness;
  const Count reach = reach_of(plan, samples);
  sizes.reach_bytes = std::max(sizes.reach_bytes, reach);
  sizes.input_bytes =
      std::max(sizes.input_bytes, sizes.gathered ? gathered_bytes(plan, samples) : reach);
  for (const Round& round : product.rounds) {
    const Count slab_buffer_list = round_up(round.slabs() * Count{sizeof(Count)}, output_alignment);
    sizes.input_bytes = std::max(sizes.input_bytes, round.input_bytes);
    sizes.output_bytes = std::max(sizes.output_bytes, output_alignment + slab_buffer_list);
    sizes.slab_bytes = std::max(sizes.slab_bytes, round.slab_bytes());
  }
}

}  // namespace

DeviceTraits device_traits(DeviceKind kind, std::optional<Count> memory_cap) {
  DeviceTraits traits = kind == DeviceKind::cuda ? DeviceTraits{4, 16 * MiB, 256 * MiB, 64 * MiB}
                                                 : DeviceTraits{2, 2 * MiB, 128 * KiB, 16 * MiB};
  if (memory_cap) {
    traits.task_bytes = std::clamp<Count>(*memory_cap / 32, 1, traits.task_bytes);
    traits.batch_bytes = std::clamp<Count>(*memory_cap / 16, 1, traits.batch_bytes);
  }
  return traits;
}

Count channel_rows_bytes(const RingPlan& plan) {
  if (!plan.layout.is_taken_apart()) return 0;
  return plan.sizes.input_bytes + plan.layout.channels * channel_alignment;
}

Count least_ring_bytes(const RingPlan& plan) {
  const Count granule = plan.layout.granule_samples();
  Count samples = granule;
  for (const ProductPlan& product : plan.products) {
    const Footprint& footprint = product.footprint;
    samples = std::max(
        samples,
        round_up(footprint.reach() + (footprint.hop % granule == 0 ? 0 : granule - 1), granule));
  }
  return round_up(plan.layout.bytes_of(samples + round_up(plan.held_samples, granule)), ring_step);
}

Count default_ring_bytes(const RingPlan& plan) {
  const double four_seconds = 4 * plan.sample_rate * plan.layout.bytes_per_sample();
  const Count by_rate =
      !plan.sample_rate.is_known()
          ? 64 * MiB
          : static_cast<Count>(std::clamp<double>(four_seconds, 16 * MiB, 256 * MiB));
  return round_up(std::max(by_rate, comfortable_ring_bytes(plan)), ring_step);
}

Count derived_ring_bytes(const StreamPlan& stream, const RingPlan& plan) {
  const ProductPlace feed = plan.feed.value();
  const RingPlan& source = stream.rings[feed.ring];
  const ProductPlan& product = stream.product(feed);
  const Count granule = plan.layout.granule_bytes();
  const Count results = source.ring_samples() / product.footprint.hop / product.result_frames;
  const Count for_as_long = std::min(results, source.ring_bytes / granule) * granule;
  const Count for_three_blocks =
      least_ring_bytes(plan) + plan.layout.bytes_of(3 * block_overlaps * longest_overlap(plan));
  return round_up(std::max({for_as_long, for_three_blocks, comfortable_ring_bytes(plan)}),
                  ring_step);
}

TaskSizes choose_task_sizes(const RingPlan& plan, Count task_bytes, Count devices,
                            Count most_bytes) {
  RingPlan whole = plan;
  std::erase_if(whole.products, [](const ProductPlan& product) { return product.in_slabs(); });
  TaskSizes sizes = sizes_for_whole_frames(whole, task_bytes, devices, most_bytes);
  if (plan.feed)
    sizes.block_samples = std::max(sizes.block_samples, block_overlaps * longest_overlap(whole));
  for (const ProductPlan& product : whole.products) {
    const Count for_filters =
        (product.efficient_frames() - product.footprint.group) * product.footprint.hop;
    const Count spare = plan.ring_samples() - whole.longest_span() - plan.held_samples;
    sizes.block_samples = std::max(sizes.block_samples, std::min(for_filters, spare / 2));
  }
  for (const ProductPlan& product : plan.products) {
    if (!product.in_slabs()) continue;
    sizes.block_samples = std::min(sizes.block_samples, product.footprint.hop);
    sizes.gathered = plan.layout.has_long_runs();
  }
  if (!plan.products.empty() && whole.products.size() == plan.products.size())
    sizes.run_blocks = choose_run_blocks(plan, sizes, devices);
  if (!whole.products.empty()) make_room_for_blocks(whole, sizes);
  sizes.output_bytes = std::max(sizes.output_bytes, output_alignment);
  for (const ProductPlan& product : plan.products) {
    if (product.in_slabs()) make_room_for_slabs(plan, product, sizes);
  }
  return sizes;
}

void lay_out_store(RingPlan& plan, Count spares) {
  Count bytes = 0;
  for (ProductPlan& product : plan.products) {
    for (Round& round : product.rounds) {
      round.slab_buffers = {bytes, round.tenants() * round.slabs() * plan.layout.channels + spares};
      bytes = round_up(bytes + round.slab_buffers.count * round.slab_bytes(), ring_step);
    }
  }
  plan.sizes.store_bytes = bytes;
}

}  // namespace spectrad
