// The first half of `ResultOrder`: it turns what was cut into work, and queues the deliveries that
// will come of it.
#include "daemon/engine/result_order.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

constexpr Count most_deliveries = 1024;

// The least range that holds a range of each product whose frames are whole, and not in slabs.
Range hull_of_whole_frames(const RingPlan& plan, const Block& block, Range Stretch::*range) {
  Count first = far_away;
  Count end = 0;
  for (std::size_t product = 0; product < plan.products.size(); ++product) {
    const Stretch& stretch = block.stretches[product];
    if (stretch.offsets.count == 0 || plan.products[product].in_slabs()) continue;
    first = std::min(first, (stretch.*range).first);
    end = std::max(end, (stretch.*range).end());
  }
  return end > 0 ? Range{first, end - first} : Range{};
}

}  // namespace

ResultOrder::ResultOrder(const StreamPlan& stream, Count ring_index, Ring& ring,
                         std::byte* slab_store, StreamAccounts& accounts)
    : stream_(stream),
      ring_index_(ring_index),
      plan_(stream.rings[ring_index]),
      loans_(accounts.loans),
      tally_(accounts.tally),
      sums_(plan_, ring, tally_) {
  for (Count index = 0; index < std::ssize(plan_.products); ++index) {
    const ProductPlan& product = plan_.products[index];
    if (product.in_slabs()) {
      slabbed_.try_emplace(index, plan_, index, slab_store);
    } else {
      heap_limit_ += product.sum_channels(plan_.layout.channels) * product.sum_bytes();
    }
    tally_.range_faults.try_emplace(shown_name(product.name));
    start_finder(index, product);
  }
}

void ResultOrder::start_finder(Count product, const ProductPlan& plan) {
  if (plan.event_rule) finders_[product] = plan.event_rule->start(tally_.events[plan.name]);
}

void ResultOrder::succeed(ResultOrder& earlier, const Kept& kept) {
  scanned_ = earlier.scanned_;
  sums_.count_on_from(earlier.sums_);
  for (Count product = 0; product < std::ssize(plan_.products); ++product) {
    const std::string& name = plan_.products[product].name;
    const std::optional<Count> before = earlier.plan_.find(name);
    if (!before || !kept.contains(name)) continue;
    restore_sum(product, earlier.sum_of(*before));
    if (finders_.contains(product)) finders_.at(product) = std::move(earlier.finders_.at(*before));
  }
}

std::vector<double> ResultOrder::sum_of(Count product) const {
  return slabbed_.contains(product) ? slabbed_.at(product).sum() : sums_.sum_of(product);
}

void ResultOrder::restore_sum(Count product, std::span<const double> sum) {
  slabbed_.contains(product) ? slabbed_.at(product).restore(sum) : sums_.restore(product, sum);
}

bool ResultOrder::all_lent() const {
  return !sums_.has_steps() && queued_.empty() &&
         std::ranges::all_of(slabbed_, [](const auto& entry) { return entry.second.is_idle(); });
}

bool ResultOrder::has_room() const {
  return std::ssize(queued_) < most_deliveries && heap_bytes_ <= heap_limit_ &&
         std::ranges::all_of(slabbed_, [](const auto& entry) { return entry.second.has_room(); }) &&
         std::ranges::none_of(feeds_,
                              [](const auto& entry) { return entry.second->is_backed_up(); });
}

bool ResultOrder::outputs_have_room() const {
  // A loan from before keeps the memory of workers that are gone, and those must not pile up.
  return !loans_.has_any_of_earlier_plan() &&
         std::ssize(queued_) + loans_.count() < most_deliveries &&
         heap_bytes_ + loans_.heap_bytes() <= heap_limit_;
}

std::vector<Work> ResultOrder::add(const Cut& cut) {
  if (const Block* block = std::get_if<Block>(&cut)) return add_block(*block);
  if (const Ending* ending = std::get_if<Ending>(&cut)) {
    add_ending(*ending);
  } else {
    for (Count product = 0; product < std::ssize(plan_.products); ++product) {
      queued_.push_back({product, std::get<Gap>(cut)});
    }
  }
  return {};
}

void ResultOrder::add_missed(Count product, const Delivery& delivery) {
  queued_.push_back({.product = product, .delivery = delivery, .onward = Onward::nothing});
}

std::vector<Work> ResultOrder::add_block(const Block& block) {
  const Count number = next_block_++;
  std::vector<Work> works = add_whole_frames(block, number);
  for (const auto& [product, rounds] : slabbed_) {
    if (block.stretches[product].offsets.count > 0) add_slabbed_frame(block, number, product);
  }
  sums_.release_after_last(block.keep_position);
  return works;
}

// A block is no longer than the hop of a product in slabs, so it has one frame of it at most.
void ResultOrder::add_slabbed_frame(const Block& block, Count number, Count product) {
  const Stretch& stretch = block.stretches[product];
  // Each sample is looked at once: in the blocks of whole frames, or else by the first product.
  const Count end = stretch.offsets.end();
  const bool scans = product == 0 && slabbed_.size() == plan_.products.size();
  SlabRounds::Awaited awaited = slabbed_.at(product).add(
      {block.segment.position, stretch, number, scans ? std::exchange(scanned_, end) : end});
  for (const auto& part : awaited.reading) sums_.add({number, product, 0, part});
  if (!plan_.products[product].reduces()) {
    queue_results(product, stretch.whole, block.anchor, std::move(awaited.last_round)).arrived =
        block.arrived;
  } else if (stretch.completed || stretch.job.results > 0) {
    queue_finished_sum(product, stretch.completed.value_or(stretch.whole), block.anchor, number)
        .arrived = block.arrived;
  }
}

std::vector<Work> ResultOrder::add_whole_frames(const Block& block, Count number) {
  const Range offsets = hull_of_whole_frames(plan_, block, &Stretch::offsets);
  if (offsets.count == 0) return {};
  const Range samples = hull_of_whole_frames(plan_, block, &Stretch::samples);
  std::vector<Work> works;
  Count origin = 0;
  for (Count task = 0; task < plan_.tasks_per_block(); ++task) {
    works.push_back({.task = {.channels = plan_.task_channels(task), .missing = block.missing},
                     .block = number,
                     .samples = samples,
                     .counts_non_finite = plan_.scrubs()});
    origin = aim(works.back().task, plan_, block.segment.position, offsets, scanned_);
  }
  scanned_ = std::max(scanned_, offsets.end());
  for (Count product = 0; product < std::ssize(plan_.products); ++product) {
    if (block.stretches[product].offsets.count > 0 && !plan_.products[product].in_slabs())
      add_stretch(block, product, origin, works);
  }
  return works;
}

// Gives each of the block's tasks a job for the product. Their samples count from offset `origin`.
void ResultOrder::add_stretch(const Block& block, Count product, Count origin,
                              std::vector<Work>& works) {
  const Stretch& stretch = block.stretches[product];
  Job job = stretch.job;
  job.product = product;
  job.first_sample = stretch.offsets.first - origin;

  Parts finished(works.size());
  Range summed;
  if (stretch.completed) {
    Queued& queued =
        queue_finished_sum(product, *stretch.completed, block.anchor, works.front().block);
    queued.arrived = block.arrived;
    finished = queued.parts;
    summed = stretch.completed->samples();
  }
  Parts parts;
  for (Count task = 0; task < std::ssize(works); ++task) {
    Work& work = works[task];
    work.task.add(job, plan_.products[product]);
    parts.push_back(std::make_shared<Part>(Part{job, work.task.channels.count}));
    work.parts.push_back(parts.back());
    sums_.add({work.block, product, task, parts.back(), finished[task], summed, stretch.revision});
  }
  if (job.results > 0)
    queue_results(product, stretch.whole, block.anchor, std::move(parts)).arrived = block.arrived;
}

void ResultOrder::add_ending(const Ending& ending) {
  if (ending.keep_position) scanned_ = 0;
  if (const auto& piece = ending.segment.piece;
      piece && piece->gap && piece->gap->cause == GapCause::failed)
    tally_.failed_samples += piece->gap->samples * std::ssize(ending.products);
  const auto done = std::make_shared<Part>();
  for (const Ending::Product& product : ending.products) {
    if (product.last) {
      Queued& queued = queue_finished_sum(product.index, *product.last, ending.anchor, next_block_);
      if (!product.last_is_whole) queued.onward = Onward::left_out;
      const Count tasks = slabbed_.contains(product.index) ? 0 : std::ssize(queued.parts);
      for (Count task = 0; task < tasks; ++task) {
        sums_.add({next_block_, product.index, task, nullptr, queued.parts[task],
                   product.last->samples()});
      }
    }
    if (finders_.contains(product.index) && (!product.turn || product.turn->restarts_with))
      queued_.push_back({product.index, Events{}});
    if (const std::optional<Turn>& turn = product.turn)
      queued_.push_back(
          {.product = product.index, .delivery = turn->change, .revision = turn->restarts_with});
    if (!product.end) continue;
    queued_.push_back({.product = product.index,
                       .delivery = *product.end,
                       .parts = {done},
                       .onward = product.is_carried ? Onward::interruption : Onward::all});
  }
  sums_.add({.block = next_block_, .keep_position = ending.keep_position, .ending = done});
}

ResultOrder::Queued& ResultOrder::queue_results(Count product, const ResultSpan& span,
                                                const Anchor& anchor, Parts parts) {
  return queued_.emplace_back(Queued{.product = product,
                                     .delivery = span.results,
                                     .parts = std::move(parts),
                                     .anchor = anchor,
                                     .overhang = span.overhang,
                                     .revision = span.revision});
}

ResultOrder::Queued& ResultOrder::queue_finished_sum(Count product, const ResultSpan& span,
                                                     const Anchor& anchor, Count block) {
  const Job job{.product = product,
                .version = span.revision->version,
                .results = 1,
                .result_frames = span.results.frames,
                .stream_sample = span.results.first_sample,
                .stream_hop = span.results.samples / span.results.frames,
                .first_frame = span.first_frame,
                .first_result = span.first_result,
                .clock = anchor.clock()};
  if (slabbed_.contains(product))
    return queue_results(product, span, anchor, slabbed_.at(product).finish_sum(job, span, block));
  Parts parts;
  for (Count task = 0; task < plan_.tasks_per_block(); ++task) {
    parts.push_back(std::make_shared<Part>(Part{job, plan_.task_channels(task).count}));
  }
  const ProductPlan& plan = plan_.products[product];
  Queued& queued = queue_results(product, span, anchor, std::move(parts));
  queued.heap_bytes = plan.sum_channels(plan_.layout.channels) * plan.sum_bytes();
  heap_bytes_ += queued.heap_bytes;
  return queued;
}

void ResultOrder::give_up_slabs() {
  for (auto& [product, rounds] : slabbed_) rounds.give_up();
}

std::vector<Work> ResultOrder::merge_finished() {
  std::vector<Work> possible = sums_.take_steps();
  for (auto& [product, rounds] : slabbed_) rounds.begin_rounds(possible);
  return possible;
}

void ResultOrder::count(Count product, const RangeFaults& faults) {
  if (faults.unmodelled > 0) unmodelled_ = shown_name(plan_.products[product].name);
  if (faults != RangeFaults{})
    tally_.range_faults[shown_name(plan_.products[product].name)] += faults;
}

}  // namespace spectrad
