#include "daemon/formats/sequence.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace spectrad {
namespace {

// A recorder's clock and its sample clock can differ by this much with no sample missing.
constexpr double time_tolerance = 1e-6;

class Joined final : public Recording {
 public:
  explicit Joined(std::vector<std::shared_ptr<Recording>> parts) : parts_(std::move(parts)) {
    for (const auto& part : parts_) size_ += part->size().value_or(0);
  }

  std::string name() const override { return parts_.front()->name(); }
  std::optional<Count> size() const override { return size_; }
  std::optional<Timestamp> time() const override { return parts_.front()->time(); }
  Count samples_missing_before() const override { return parts_.front()->samples_missing_before(); }
  std::vector<Missing> missing() const override { return parts_.front()->missing(); }

  std::optional<Count> read(std::span<std::byte> room) override {
    for (; next_ < parts_.size(); ++next_) {
      if (const std::optional<Count> bytes = parts_[next_]->read(room)) return bytes;
    }
    return std::nullopt;
  }

  void rewind() override {
    for (const auto& part : parts_) part->rewind();
    next_ = 0;
  }

 private:
  const std::vector<std::shared_ptr<Recording>> parts_;
  Count size_ = 0;
  std::size_t next_ = 0;
};

// A file's first segment, with the gap and the time that follow from the file before it.
class CountedOn final : public Recording {
 public:
  CountedOn(std::shared_ptr<Recording> segment, Count gap, std::optional<Timestamp> time)
      : segment_(std::move(segment)), gap_(gap), time_(time) {}

  std::string name() const override { return segment_->name(); }
  std::optional<Count> size() const override { return segment_->size(); }
  std::optional<Timestamp> time() const override { return time_; }
  Count samples_missing_before() const override { return gap_; }
  std::optional<Count> read(std::span<std::byte> room) override { return segment_->read(room); }
  void rewind() override { segment_->rewind(); }

 private:
  const std::shared_ptr<Recording> segment_;
  const Count gap_;
  const std::optional<Timestamp> time_;
};

std::optional<Timestamp> time_after(const SampleFile& file) {
  const Recording& last = *file.segments.back();
  const std::optional<Timestamp> time = last.time();
  if (!time || !file.rate || !file.layout) return std::nullopt;
  return time->after(file.layout->samples_in(last.size().value_or(0)), *file.rate);
}

}  // namespace

bool is_on_time(Timestamp time, Timestamp due, double sample_rate) {
  return std::abs(time.seconds_since(due)) <= std::max(time_tolerance, 0.5 / sample_rate);
}

// The index or the time has to show it, and neither may speak against it.
bool Sequence::is_continued_by(const SampleFile& file) const {
  const Joint& start = file.start;
  if (parts_.empty() || start.series != end_.series || file.keys != last_keys_) return false;
  if (start.index && start.index != end_.index) return false;
  if (start.time && end_.time && file.rate) return is_on_time(*start.time, *end_.time, *file.rate);
  return start.index.has_value();
}

// None unless the file has no time of its own, and the recorder's count places it after the last.
std::optional<Count> Sequence::gap_before(const SampleFile& file) const {
  const Joint& start = file.start;
  if (start.time || !start.counts_lost_samples || !end_.counts_lost_samples ||
      file.rate != last_rate_ || *start.index < *end_.index) {
    return std::nullopt;
  }
  return *start.index - *end_.index;
}

void Sequence::append(const SampleFile& file,
                      const std::vector<std::shared_ptr<Recording>>& segments) {
  bool continues = is_continued_by(file);
  std::vector<std::shared_ptr<Recording>> placed = segments;
  std::optional<Timestamp> end_time = time_after(file);
  if (const std::optional<Count> gap = gap_before(file)) {
    const auto time_at = [&](std::optional<Count> index) {
      return end_.time && file.rate && index >= end_.index
                 ? end_.time->after(*index - *end_.index, *file.rate)
                 : std::nullopt;
    };
    placed.front() = std::make_shared<CountedOn>(placed.front(), *gap, time_at(file.start.index));
    if (!end_time) end_time = time_at(file.end.index);
  }
  for (const auto& segment : placed) {
    if (segment->samples_missing_before() > most_missing_samples - missing_) {
      throw Refusal(fmt::format(
          "by its times or its core:global_index, the gaps are past the limit of {} samples in all",
          most_missing_samples));
    }
    missing_ += segment->samples_missing_before();
    // Flagged samples count from the start of their own recording, so that is not joined to
    // another.
    const bool has_flags = !segment->missing().empty();
    if (!std::exchange(continues, false) || has_flags) parts_.emplace_back();
    parts_.back().push_back(segment);
  }
  last_keys_ = file.keys;
  last_rate_ = file.rate;
  end_ = file.end;
  end_.time = end_time;
}

std::vector<std::shared_ptr<Recording>> Sequence::segments() const {
  std::vector<std::shared_ptr<Recording>> all;
  all.reserve(parts_.size());
  for (const auto& parts : parts_)
    all.push_back(parts.size() == 1 ? parts.front() : std::make_shared<Joined>(parts));
  return all;
}

}  // namespace spectrad
