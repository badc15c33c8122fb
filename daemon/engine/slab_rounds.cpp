#include "daemon/engine/slab_rounds.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace spectrad {
namespace {

// Any one of these keeps them all, and so their slab buffers.
Parts pointers_to(const std::shared_ptr<std::vector<Part>>& parts) {
  Parts pointers;
  for (Part& part : *parts) pointers.emplace_back(parts, &part);
  return pointers;
}

bool any_is(std::span<const std::shared_ptr<std::vector<Part>>> rounds, Part::State state) {
  return std::ranges::any_of(rounds, [state](const auto& parts) {
    return parts && std::ranges::find(*parts, state, &Part::state) != parts->end();
  });
}

// Goes through a round's output in the frame's own order. `visit` gets the place of a slab among
// those of all channels, and a range of its bytes.
template <class Visit>
void for_each_piece(const Round& round, Count channels, Visit visit) {
  const Count rows = round.axis == 0 ? 1 : round.across;
  const Count plane_bytes = round.across / rows * round.cell_bytes;
  for (Count channel = 0; channel < channels; ++channel) {
    for (Count row = 0; row < rows; ++row) {
      for (Count slab = 0; slab < round.slabs(); ++slab) {
        const Range planes = round.own_planes(slab);
        visit(channel * round.slabs() + slab,
              Range{round.offset_of(slab, planes.first, row), planes.count * plane_bytes});
      }
    }
  }
}

}  // namespace

void SlabRounds::Passage::fail() {
  for (; next_round < end_round; ++next_round) {
    for (Part& part : *rounds[next_round]) part.state = Part::State::failed;
  }
}

SlabRounds::SlabRounds(const RingPlan& plan, Count product, std::byte* store)
    : plan_(plan), index_(product), product_(plan.products[product]) {
  for (const Round& round : product_.rounds) {
    slab_buffers_.push_back(std::make_shared<SlabBuffers>(round, store));
    tenants_.emplace_back(round.tenants());
  }
}

bool SlabRounds::is_idle() const {
  return passages_.empty() && !any_is({&open_sum_, 1}, Part::State::awaited);
}

SlabRounds::Awaited SlabRounds::add(const Frame& frame) {
  Passage& passage = add_passage(frame, frame.stretch.job, 0, product_.frame_rounds());
  const RoundParts& last = passage.rounds[passage.end_round - 1];
  if (product_.reduces()) {
    RoundParts earlier = std::exchange(open_sum_, last);
    const bool continues = frame.stretch.job.head_frames > 0;
    if (continues && !earlier) passage.fail();
    if (continues) passage.earlier_sum = std::move(earlier);
  }
  const bool surveys = product_.rounds.front().role == Round::Role::survey;
  return {pointers_to(passage.rounds[surveys ? 1 : 0]), pointers_to(last)};
}

Parts SlabRounds::finish_sum(const Job& job, const ResultSpan& span, Count block) {
  const Count first = product_.frame_rounds();
  const Frame result{.stretch = {.samples = span.samples(), .revision = span.revision},
                     .block = block};
  Passage& passage = add_passage(result, job, first, std::ssize(product_.rounds));
  if (!open_sum_) passage.fail();
  passage.rounds[first - 1] = std::exchange(open_sum_, nullptr);
  return pointers_to(passage.rounds.back());
}

SlabRounds::Passage& SlabRounds::add_passage(const Frame& frame, Job job, Count first_round,
                                             Count end_round) {
  Passage& passage = passages_.emplace_back(
      Passage{frame, first_round, end_round, std::vector<RoundParts>(end_round)});
  job.product = index_;
  // Its values go to the slab store, and not to the task's output.
  job.head_frames = job.results = job.tail_frames = 0;
  for (Count round = first_round; round < end_round; ++round) {
    passage.rounds[round] = std::make_shared<std::vector<Part>>(
        plan_.layout.channels * product_.rounds[round].slabs(), Part{job, 1});
  }
  return passage;
}

// What the passage's next round has to wait for. Some may be null.
std::vector<SlabRounds::RoundParts> SlabRounds::inputs_of(const Passage& passage) const {
  const Round& round = product_.rounds[passage.next_round];
  return {passage.next_round > 0 ? passage.rounds[passage.next_round - 1] : nullptr,
          round.source != Round::samples ? passage.rounds[round.source] : nullptr,
          round.role == Round::Role::folds ? passage.earlier_sum : nullptr};
}

void SlabRounds::begin_rounds(std::vector<Work>& ready) {
  Count limit = std::ssize(product_.rounds);  // None passes the one before it.
  for (Passage& passage : passages_) {
    if (passage.next_round == passage.end_round) continue;
    const std::vector<RoundParts> inputs = inputs_of(passage);
    if (any_is(inputs, Part::State::failed)) {
      passage.fail();
    } else if (passage.next_round < limit && !any_is(inputs, Part::State::awaited) &&
               take_tenant(passage.next_round, passage.rounds[passage.next_round])) {
      begin_round(passage, ready);
    }
    if (passage.next_round < passage.end_round) limit = std::min(limit, passage.next_round);
  }
  std::erase_if(passages_,
                [](const Passage& passage) { return passage.next_round == passage.end_round; });
}

bool SlabRounds::take_tenant(Count round, const RoundParts& parts) {
  const auto vacant = std::ranges::find_if(tenants_[round], &std::weak_ptr<const void>::expired);
  if (vacant == tenants_[round].end()) return false;
  *vacant = parts;
  return true;
}

void SlabRounds::give_up() {
  for (Passage& passage : std::exchange(passages_, {})) passage.fail();
}

void SlabRounds::begin_round(Passage& passage, std::vector<Work>& ready) {
  const std::vector<RoundParts> inputs = inputs_of(passage);
  const Count number = passage.next_round++;
  const Round& round = product_.rounds[number];
  const Frame& frame = passage.frame;
  const Parts parts = pointers_to(passage.rounds[number]);
  const bool reads_samples = round.source == Round::samples;
  const bool surveys = round.role == Round::Role::survey;
  const bool was_surveyed = number > 0 && product_.rounds[number - 1].role == Round::Role::survey;

  for (Count channel = 0; channel < plan_.layout.channels; ++channel) {
    const auto intake =
        std::make_shared<SlabSources>(SlabSources{{inputs[1], inputs[2], frame.stretch.revision}});
    for (Count slab = 0; !reads_samples && slab < product_.rounds[round.source].slabs(); ++slab)
      intake->slab_buffers.push_back(buffer_of(inputs[1], round.source, channel, slab));
    const Round::Mean mean = was_surveyed ? mean_of(passage, number - 1, channel) : Round::Mean{};
    for (Count slab = 0; slab < round.slabs(); ++slab) {
      Work work{
          .task = {.kind = Task::Kind::slab,
                   .channels = {channel, 1},
                   .slab = {.round = number, .index = slab, .source = round.source, .mean = mean}},
          .parts = {parts[channel * round.slabs() + slab]},
          .block = frame.block,
          .samples = frame.stretch.samples,
          .slab_buffers = slab_buffers_[number],
          .sources = intake,
          .counts_non_finite = reads_samples && !surveys && plan_.scrubs()};
      if (inputs[2]) work.task.slab.earlier_sums = buffer_of(inputs[2], number, channel, slab);
      work.task.add(work.parts.front()->job, product_);
      if (reads_samples) aim_at_samples(frame, work.task);
      work.parts.front()->job = work.task.jobs.front();
      ready.push_back(std::move(work));
    }
  }
  if (!surveys) std::fill_n(passage.rounds.begin(), number, nullptr);
}

Round::Mean SlabRounds::mean_of(const Passage& passage, Count survey, Count channel) const {
  const Round& round = product_.rounds[survey];
  Round::Mean total{};
  for (Count slab = 0; slab < round.slabs(); ++slab) {
    const Part& part = (*passage.rounds[survey])[channel * round.slabs() + slab];
    const auto* mean = reinterpret_cast<const double*>(part.output.get());
    const auto planes = static_cast<double>(round.own_planes(slab).count);
    total = {total[0] + planes * mean[0], total[1] + planes * mean[1]};
  }
  return {total[0] / static_cast<double>(round.planes),
          total[1] / static_cast<double>(round.planes)};
}

Count SlabRounds::buffer_of(const RoundParts& parts, Count round, Count channel, Count slab) const {
  const Part& part = (*parts)[channel * product_.rounds[round].slabs() + slab];
  return slab_buffers_[round]->offset_of(part.output.get());
}

void SlabRounds::aim_at_samples(const Frame& frame, Task& task) const {
  const Round& round = product_.rounds.front();
  const Count plane = product_.footprint.span / round.planes;
  const Count start = frame.stretch.offsets.first;
  const Range samples{start + round.first_plane(task.slab.index) * plane, round.thickness * plane};
  const Count own = start + round.own_planes(task.slab.index).first * plane;
  aim(task, plan_, frame.position, samples, std::max(frame.first_fresh, own));
  task.jobs.front().first_sample = task.samples.first;
}

std::vector<std::span<const std::byte>> SlabRounds::payload(const Parts& last_round) const {
  std::vector<std::span<const std::byte>> pieces;
  for_each_piece(product_.rounds.back(), plan_.layout.channels, [&](Count slab, Range bytes) {
    pieces.emplace_back(last_round[slab]->output.get() + bytes.first, bytes.count);
  });
  return pieces;
}

std::vector<double> SlabRounds::sum() const {
  if (!open_sum_ || !is_idle() || any_is({&open_sum_, 1}, Part::State::failed)) return {};
  std::vector<double> whole(plan_.layout.channels * product_.sum_reals());
  auto* next = reinterpret_cast<std::byte*>(whole.data());
  const Round& round = product_.rounds[product_.frame_rounds() - 1];
  for_each_piece(round, plan_.layout.channels, [&](Count slab, Range bytes) {
    next = std::copy_n((*open_sum_)[slab].output.get() + bytes.first, bytes.count, next);
  });
  return whole;
}

void SlabRounds::restore(std::span<const double> sum) {
  open_sum_ = nullptr;
  if (sum.empty() || std::ssize(sum) != plan_.layout.channels * product_.sum_reals()) return;
  const Count number = product_.frame_rounds() - 1;
  const Round& round = product_.rounds[number];
  const auto parts = std::make_shared<std::vector<Part>>(plan_.layout.channels * round.slabs());
  if (!take_tenant(number, parts)) return;
  std::vector<std::byte*> buffers;
  for (Part& part : *parts) {
    if (!slab_buffers_[number]->has_room()) return;
    const std::shared_ptr<std::byte> buffer = slab_buffers_[number]->lease();
    buffers.push_back(buffer.get());
    part = {.state = Part::State::done, .output = buffer};
  }
  const auto* next = reinterpret_cast<const std::byte*>(sum.data());
  for_each_piece(round, plan_.layout.channels, [&](Count slab, Range bytes) {
    std::memcpy(buffers[slab] + bytes.first, std::exchange(next, next + bytes.count), bytes.count);
  });
  open_sum_ = parts;
}

}  // namespace spectrad
