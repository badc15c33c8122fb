#include "daemon/engine/result_order.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

constexpr std::size_t most_deliveries = 1024;

std::span<const double> partial_sum(const Part& part, Count offset, const ProductPlan& product) {
  return {reinterpret_cast<const double*>(part.output.get() + offset),
          static_cast<std::size_t>(product.sum_channels(part.channels) * product.sum_reals())};
}

Range samples_of(const Segment& segment, const Footprint& footprint, Range frames) {
  const Count start = footprint.start_of(frames.first);
  return {segment.first_sample + start, footprint.end_of(frames.end() - 1) - start};
}

Range samples_of_whole_frames(const RingPlan& plan, const Block& block) {
  Count first = std::numeric_limits<Count>::max();
  Count end = 0;
  for (std::size_t product = 0; product < plan.products.size(); ++product) {
    const Range frames = block.frames[product];
    if (frames.count == 0 || plan.products[product].in_slabs()) continue;
    first = std::min(first, block.footprints[product].start_of(frames.first));
    end = std::max(end, block.footprints[product].end_of(frames.end() - 1));
  }
  return end > 0 ? Range{first, end - first} : Range{};
}

std::vector<EventJoiner::Row> rows_of(const ProductPlan& product, const Parts& parts,
                                      Count result) {
  std::vector<EventJoiner::Row> rows;
  for (const auto& part : parts) {
    const JobLayout layout(product, part->job, part->channels);
    const Count channels = product.result_channels(part->channels);
    for (Count row = result * channels; row < (result + 1) * channels; ++row) {
      rows.push_back({part->output.get() + layout.results + row * product.result_bytes(),
                      part->output.get() + layout.marks + row * product.mark_bytes()});
    }
  }
  return rows;
}

}  // namespace

ResultOrder::ResultOrder(const RingPlan& plan, Ring& ring, std::byte* slab_store)
    : plan_(plan), ring_(ring), lent_until_(plan.products.size()) {
  for (const ProductPlan& product : plan.products) {
    if (product.in_slabs())
      slabbed_.try_emplace(std::ssize(sums_), plan, std::ssize(sums_), slab_store);
    if (product.detector)
      joiners_.try_emplace(std::ssize(sums_), plan, product, tally_.events[product.name]);
    tally_.range_faults.try_emplace(product.name);
    sums_.emplace_back(plan.tasks_per_block());
    heap_limit_ += product.sum_channels(plan.layout.channels) * product.sum_bytes();
  }
}

void ResultOrder::succeed(ResultOrder& earlier, const Kept& kept) {
  lent_ = std::exchange(earlier.lent_, {});
  first_own_ticket_ = next_ticket_ = earlier.next_ticket_;
  heap_bytes_ = earlier.heap_bytes_;
  scanned_ = earlier.scanned_;
  const auto detecting = std::exchange(tally_, earlier.tally_).events;
  tally_.events.insert(detecting.begin(), detecting.end());
  non_finite_before_segment_ = earlier.non_finite_before_segment_;
  if (!earlier.lent_until_.empty())
    std::ranges::fill(lent_until_, std::ranges::min(earlier.lent_until_));
  for (Count product = 0; product < std::ssize(sums_); ++product) {
    const std::string& name = plan_.products[product].name;
    tally_.range_faults.try_emplace(name);
    const std::optional<Count> before = earlier.plan_.find(name);
    for (Count task = 0; before && kept.contains(name) && task < plan_.tasks_per_block(); ++task) {
      sums_[product][task] = earlier.sum_of(*before, plan_.task_channels(task));
    }
    if (!joiners_.contains(product)) continue;
    joiners_.at(product) = before && kept.contains(name)
                               ? std::move(earlier.joiners_.at(*before))
                               : EventJoiner(plan_, plan_.products[product], tally_.events[name]);
  }
}

// Empty if that of any of the channels is.
std::vector<double> ResultOrder::sum_of(Count product, Range channels) const {
  if (plan_.products[product].crosses()) return sums_[product].front();
  const Count reals = plan_.products[product].sum_reals();
  std::vector<double> gathered;
  for (Count channel = channels.first; channel < channels.end(); ++channel) {
    const std::vector<double>& sum = sums_[product][channel / plan_.sizes.channels];
    if (sum.empty()) return {};
    const auto first = sum.begin() + channel % plan_.sizes.channels * reals;
    gathered.insert(gathered.end(), first, first + reals);
  }
  return gathered;
}

bool ResultOrder::has_room() const {
  // A loan from before keeps the memory of workers that are gone, and those must not pile up.
  if (!lent_.empty() && lent_.begin()->first < first_own_ticket_) return false;
  return queued_.size() + lent_.size() < most_deliveries && heap_bytes_ <= heap_limit_ &&
         std::ranges::all_of(slabbed_, [](const auto& entry) { return entry.second.has_room(); });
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

std::vector<Work> ResultOrder::add_block(const Block& block) {
  const Count number = next_block_++;
  std::vector<Work> works = add_whole_frames(block, number);
  for (const auto& [product, rounds] : slabbed_) {
    const Range frames = block.frames[product];
    for (Count frame = frames.first; frame < frames.end(); ++frame)
      add_slabbed_frame(block, number, product, frame);
  }
  steps_.back().keep_position = block.keep_position;
  return works;
}

void ResultOrder::add_slabbed_frame(const Block& block, Count number, Count product, Count frame) {
  // Each sample is looked at once: in the blocks of whole frames, or else by the first product.
  const Footprint& footprint = block.footprints[product];
  const Count end = footprint.end_of(frame);
  const bool scans = product == 0 && slabbed_.size() == plan_.products.size();
  SlabRounds::Awaited awaited = slabbed_.at(product).add(
      {block.segment, footprint, number, frame, scans ? std::exchange(scanned_, end) : end});
  for (const auto& part : awaited.first_round) steps_.push_back({number, product, 0, part});
  queued_.push_back({product, describe(block.segment, footprint, frame, 1, 1),
                     std::move(awaited.last_round), 0, block.arrived});
}

std::vector<Work> ResultOrder::add_whole_frames(const Block& block, Count number) {
  const Range samples = samples_of_whole_frames(plan_, block);
  if (samples.count == 0) return {};
  std::vector<Work> works(plan_.tasks_per_block());
  Count origin = 0;
  for (Count task = 0; task < std::ssize(works); ++task) {
    Work& work =
        works[task] = {.task = {.channels = plan_.task_channels(task)},
                       .block = number,
                       .samples = {block.segment.first_sample + samples.first, samples.count},
                       .counts_non_finite = plan_.layout.format.floating()};
    origin = aim(work.task, plan_, block.segment.position, samples, scanned_);
  }
  scanned_ = std::max(scanned_, samples.end());

  for (Count product = 0; product < std::ssize(plan_.products); ++product) {
    const ProductPlan& plan = plan_.products[product];
    const Range frames = block.frames[product];
    if (frames.count == 0 || plan.in_slabs()) continue;
    Job job = split_frames(plan, frames);
    job.product = product;
    const Footprint& footprint = block.footprints[product];
    job.first_sample = footprint.start_of(frames.first) - origin;
    job.stream_sample = block.segment.first_sample + footprint.start_of(frames.first);

    const Count after_head = frames.first + job.head_frames;
    const Range summed{after_head - plan.result_frames, plan.result_frames};
    const bool completes = job.head_frames > 0 && after_head % plan.result_frames == 0;
    const Parts finished = completes ? queue_finished_sum(block.segment, product, footprint, summed)
                                     : Parts(works.size());
    if (completes) queued_.back().arrived = block.arrived;
    Parts parts;
    for (Count task = 0; task < std::ssize(works); ++task) {
      Work& work = works[task];
      work.task.add(job, plan);
      parts.push_back(std::make_shared<Part>(Part{job, work.task.channels.count}));
      work.parts.push_back(parts.back());
      steps_.push_back({number, product, task, parts.back(), finished[task],
                        completes ? samples_of(block.segment, footprint, summed) : Range{}});
    }
    if (job.results > 0) {
      queued_.push_back(
          {product, describe(block.segment, footprint, after_head, job.results, plan.result_frames),
           std::move(parts), 0, block.arrived});
    }
  }
  return works;
}

void ResultOrder::add_ending(const Ending& ending) {
  if (ending.keep_position) scanned_ = 0;
  if (const auto& piece = ending.segment.piece;
      piece && piece->gap && piece->gap->cause == GapCause::failed)
    tally_.failed_samples += piece->gap->samples * std::ssize(ending.products);
  const auto done = std::make_shared<Part>();
  for (const auto& [product, footprint, frames, end] : ending.products) {
    if (const Count left = frames % plan_.products[product].result_frames; left > 0) {
      const Range summed{frames - left, left};
      const Parts finished = queue_finished_sum(ending.segment, product, footprint, summed);
      for (Count task = 0; task < std::ssize(finished); ++task) {
        steps_.push_back({next_block_, product, task, nullptr, finished[task],
                          samples_of(ending.segment, footprint, summed)});
      }
    }
    if (joiners_.contains(product)) queued_.push_back({product, Events{}});
    if (end) queued_.push_back({product, *end, {done}});
  }
  steps_.push_back({.block = next_block_, .keep_position = ending.keep_position, .ending = done});
}

Results ResultOrder::describe(const Segment& segment, const Footprint& footprint, Count first_frame,
                              Count count, Count frames) const {
  const Count start = footprint.start_of(first_frame);
  return {segment.first_sample + start, count * frames * footprint.hop,
          segment.dating.after(start, plan_.sample_rate), count, frames};
}

Parts ResultOrder::queue_finished_sum(const Segment& segment, Count product,
                                      const Footprint& footprint, Range frames) {
  const Job job{.product = product,
                .results = 1,
                .result_frames = frames.count,
                .stream_sample = segment.first_sample + footprint.start_of(frames.first),
                .stream_hop = footprint.hop,
                .first_frame = frames.first,
                .first_result = frames.first / plan_.products[product].result_frames};
  Parts parts;
  for (Count task = 0; task < plan_.tasks_per_block(); ++task) {
    parts.push_back(std::make_shared<Part>(Part{job, plan_.task_channels(task).count}));
  }
  const ProductPlan& plan = plan_.products[product];
  const Count bytes = plan.sum_channels(plan_.layout.channels) * plan.sum_bytes();
  heap_bytes_ += bytes;
  queued_.push_back(
      {product, describe(segment, footprint, frames.first, 1, frames.count), parts, bytes});
  return parts;
}

void ResultOrder::give_up_slabs() {
  for (auto& [product, rounds] : slabbed_) rounds.give_up();
}

std::vector<Work> ResultOrder::merge_finished() {
  std::vector<Work> finishing;
  for (; !steps_.empty(); steps_.pop_front()) {
    const Step& step = steps_.front();
    if (step.input && step.input->state == Part::State::awaited) break;
    take_step(step, finishing);
  }
  for (auto& [product, rounds] : slabbed_) rounds.begin_rounds(finishing);
  return finishing;
}

void ResultOrder::take_step(const Step& step, std::vector<Work>& finishing) {
  const ProductPlan& product = plan_.products[step.product];
  std::vector<double>& sum = sums_[step.product][step.task];
  const Part* input = step.input.get();
  // A sum that lacks some of its frames is left empty, and its result fails.
  const bool done = input != nullptr && input->state == Part::State::done;
  if (input != nullptr && !done) sum.clear();
  if (done && input->job.head_frames > 0 && !sum.empty()) {
    merge(product.reduction, partial_sum(*input, 0, product), sum.data());
  }
  if (step.result && sum.empty()) step.result->state = Part::State::failed;
  if (step.result && !sum.empty())
    finishing.push_back(finishing_work(step, std::exchange(sum, {})));
  if (done && input->job.tail_frames > 0) {
    const auto tail =
        partial_sum(*input, JobLayout(product, input->job, input->channels).tail, product);
    sum.assign(tail.begin(), tail.end());
  }
  if (input != nullptr) tally_.non_finite_samples += input->non_finite_samples;
  if (step.keep_position) ring_.release(*step.keep_position);
  if (step.ending) {
    step.ending->state = Part::State::done;
    step.ending->non_finite_samples = tally_.non_finite_samples - non_finite_before_segment_;
    if (step.keep_position) non_finite_before_segment_ = tally_.non_finite_samples;
  }
}

Work ResultOrder::finishing_work(const Step& step, std::vector<double> sum) const {
  Work work{.task = {.kind = Task::Kind::finish, .channels = plan_.task_channels(step.task)},
            .parts = {step.result},
            .block = step.block,
            .samples = step.summed_samples,
            .sum = std::move(sum)};
  work.task.add(step.result->job, plan_.products[step.product]);
  return work;
}

std::optional<ResultOrder::Outgoing> ResultOrder::next_delivery(Instant now) {
  const auto awaited = [](const auto& part) { return part->state == Part::State::awaited; };
  // Events that are queued with none in them stand for those that a break will end.
  for (; !queued_.empty() && std::holds_alternative<Events>(queued_.front().delivery);
       queued_.pop_front()) {
    auto& [next_sample, events] = std::get<Events>(queued_.front().delivery);
    next_sample = lent_until_[queued_.front().product];
    if (events.empty()) events = find_events(queued_.front());
    if (!events.empty()) break;
  }
  if (queued_.empty() || std::ranges::any_of(queued_.front().parts, awaited)) return std::nullopt;

  const Ticket ticket = next_ticket_++;
  Queued& queued = lent_.emplace(ticket, std::move(queued_.front())).first->second;
  queued_.pop_front();
  queued.lent_at = now;
  queued.delivered_before = std::ranges::min(lent_until_);
  lent_until_[queued.product] = end_of(queued.delivery);
  Delivery delivery = queued.delivery;
  if (auto* results = std::get_if<Results>(&delivery)) {
    if (std::ranges::count(queued.parts, Part::State::failed, &Part::state) == 0) {
      attach_payload(*results, queued);
      tally_.results += results->count;
      if (queued.arrived) tally_.latencies.add(now - *queued.arrived);
    } else {
      tally_.last_failure = now;
      tally_.failed_samples += results->samples;
      delivery = results->as_gap(GapCause::failed);
    }
    if (std::vector<Event> events = find_events(queued); !events.empty()) {
      const auto bytes = static_cast<Count>(events.size() * sizeof(Event));
      heap_bytes_ += bytes;
      queued_.push_front({queued.product, Events{0, std::move(events)}, {}, bytes});
    }
  }
  if (auto* end = std::get_if<SegmentEnd>(&delivery)) {
    end->non_finite_samples = queued.parts.front()->non_finite_samples;
  }
  return Outgoing{queued.product, ticket, std::move(delivery)};
}

// Each part has all the results for some channels, and a payload has all the channels of each
// result.
void ResultOrder::attach_payload(Results& results, const Queued& queued) const {
  const ProductPlan& product = plan_.products[queued.product];
  if (product.in_slabs()) {
    results.payload = slabbed_.at(queued.product).payload(queued.parts);
    return;
  }
  const Count together = queued.parts.size() == 1 ? results.count : 1;
  for (Count result = 0; result < results.count; result += together) {
    for (const auto& part : queued.parts) {
      const Count bytes = product.result_channels(part->channels) * product.result_bytes();
      const std::byte* first =
          part->output.get() + JobLayout(product, part->job, part->channels).results;
      results.payload.emplace_back(first + result * bytes, together * bytes);
    }
  }
}

std::vector<Event> ResultOrder::find_events(const Queued& queued) {
  if (!joiners_.contains(queued.product)) return {};
  EventJoiner& joiner = joiners_.at(queued.product);
  const ProductPlan& product = plan_.products[queued.product];
  const auto* results = std::get_if<Results>(&queued.delivery);
  std::vector<Event> events;
  if (results != nullptr &&
      std::ranges::count(queued.parts, Part::State::failed, &Part::state) == 0) {
    for (Count result = 0; result < results->count; ++result) {
      joiner.take(results->part({result, 1}, plan_.sample_rate),
                  rows_of(product, queued.parts, result), events);
    }
  } else {
    joiner.end_all(events);
  }
  tally_.events[product.name] = joiner.next_id();
  for (const Event& event : events) tally_.whole_events += event.has_ended && !event.joined ? 1 : 0;
  return events;
}

void ResultOrder::hand_back(Ticket ticket) {
  heap_bytes_ -= lent_.at(ticket).heap_bytes;
  lent_.erase(ticket);
  if (lent_until_.empty()) return;  // The stream is forwarded by now.
  ring_.mark_delivered(lent_.empty() ? std::ranges::min(lent_until_)
                                     : lent_.begin()->second.delivered_before);
}

}  // namespace spectrad
