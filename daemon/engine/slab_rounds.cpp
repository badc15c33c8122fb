#include "daemon/engine/slab_rounds.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

// Any one of these keeps them all, and so their slab buffers.
Parts pointers_to(const std::shared_ptr<std::vector<Part>>& parts) {
  Parts pointers;
  for (Part& part : *parts) pointers.emplace_back(parts, &part);
  return pointers;
}

bool any_is(const std::vector<Part>& parts, Part::State state) {
  return std::ranges::find(parts, state, &Part::state) != parts.end();
}

}  // namespace

SlabRounds::SlabRounds(const RingPlan& plan, Count product, std::byte* store)
    : plan_(plan),
      index_(product),
      product_(plan.products[product]),
      tenants_(product_.rounds.size()) {
  for (const Round& round : product_.rounds)
    slab_buffers_.push_back(std::make_shared<SlabBuffers>(round, store));
}

SlabRounds::Awaited SlabRounds::add(const Frame& frame) {
  Passage& passage = passages_.emplace_back(Passage{frame});
  Part part{frame.stretch.job, 1};
  part.job.product = index_;
  part.job.results = 0;  // They go to the slab store, and not to the task's output.
  for (const Round& round : product_.rounds) {
    passage.rounds.push_back(
        std::make_shared<std::vector<Part>>(plan_.layout.channels * round.slabs(), part));
  }
  return {pointers_to(passage.rounds.front()), pointers_to(passage.rounds.back())};
}

void SlabRounds::begin_rounds(std::vector<Work>& ready) {
  std::size_t limit = product_.rounds.size();  // No frame passes the one before it.
  for (Passage& passage : passages_) {
    const std::size_t round = passage.next_round;
    const std::vector<Part>* before = round > 0 ? passage.rounds[round - 1].get() : nullptr;
    if (before != nullptr && any_is(*before, Part::State::failed)) {
      for (Part& part : *passage.rounds.back()) part.state = Part::State::failed;
      passage = {.next_round = product_.rounds.size()};
      continue;
    }
    if (round < limit && tenants_[round].expired() &&
        (before == nullptr || !any_is(*before, Part::State::awaited))) {
      begin_round(passage, ready);
    }
    limit = std::min(limit, passage.next_round);
  }
  std::erase_if(passages_, [this](const Passage& passage) {
    return passage.next_round == product_.rounds.size();
  });
}

void SlabRounds::give_up() {
  for (const Passage& passage : std::exchange(passages_, {})) {
    for (std::size_t round = passage.next_round; round < passage.rounds.size(); ++round) {
      for (Part& part : *passage.rounds[round]) part.state = Part::State::failed;
    }
  }
}

void SlabRounds::begin_round(Passage& passage, std::vector<Work>& ready) {
  const auto round = static_cast<Count>(passage.next_round++);
  const Frame& frame = passage.frame;
  const Count slabs = product_.rounds[round].slabs();
  const RoundParts sources =
      round > 0 ? std::exchange(passage.rounds[round - 1], nullptr) : nullptr;
  const Count source_slabs = round > 0 ? product_.rounds[round - 1].slabs() : 0;
  const Parts parts = pointers_to(passage.rounds[round]);
  tenants_[round] = passage.rounds[round];

  for (Count channel = 0; channel < plan_.layout.channels; ++channel) {
    const auto intake = std::make_shared<SlabSources>(SlabSources{sources});
    for (Count slab = 0; slab < source_slabs; ++slab) {
      intake->slab_buffers.push_back(slab_buffers_[round - 1]->offset_of(
          (*sources)[channel * source_slabs + slab].output.get()));
    }
    for (Count slab = 0; slab < slabs; ++slab) {
      Work work{.task = {.kind = Task::Kind::slab, .channels = {channel, 1}, .slab = {round, slab}},
                .parts = {parts[channel * slabs + slab]},
                .block = frame.block,
                .samples = frame.stretch.samples,
                .slab_buffers = slab_buffers_[round],
                .sources = intake,
                .counts_non_finite = round == 0 && plan_.scrubs()};
      work.task.add(work.parts.front()->job, product_);
      if (round == 0) aim_at_samples(frame, work.task);
      work.parts.front()->job = work.task.jobs.front();
      ready.push_back(std::move(work));
    }
  }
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
  const Round& round = product_.rounds.back();
  const Count rows = round.axis == 0 ? 1 : round.across;
  const Count plane_bytes = round.across / rows * round.cell_bytes;
  std::vector<std::span<const std::byte>> pieces;
  for (Count first = 0; first < std::ssize(last_round); first += round.slabs()) {
    for (Count row = 0; row < rows; ++row) {
      for (Count slab = 0; slab < round.slabs(); ++slab) {
        const Range planes = round.own_planes(slab);
        pieces.emplace_back(
            last_round[first + slab]->output.get() + round.offset_of(slab, planes.first, row),
            planes.count * plane_bytes);
      }
    }
  }
  return pieces;
}

}  // namespace spectrad
