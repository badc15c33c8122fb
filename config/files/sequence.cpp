#include "config/files/sequence.hpp"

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

std::optional<Timestamp> time_after(const SampleFile& file) {
  const Recording& last = *file.segments.back();
  const std::optional<Timestamp> time = last.time();
  if (!time || !file.rate || !file.layout) return std::nullopt;
  return time->after(last.size().value_or(0) / file.layout->sample_bytes(), *file.rate);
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

void Sequence::append(const SampleFile& file,
                      const std::vector<std::shared_ptr<Recording>>& segments) {
  bool continues = is_continued_by(file);
  for (const auto& segment : segments) {
    if (segment->samples_missing_before() > most_missing_samples - missing_) {
      throw Refusal(
          fmt::format("by its core:global_index, the gaps are past the limit of {} samples in all",
                      most_missing_samples));
    }
    missing_ += segment->samples_missing_before();
    if (!std::exchange(continues, false)) parts_.emplace_back();
    parts_.back().push_back(segment);
  }
  last_keys_ = file.keys;
  end_ = {file.end.series, file.end.index, time_after(file)};
}

std::vector<std::shared_ptr<Recording>> Sequence::segments() const {
  std::vector<std::shared_ptr<Recording>> all;
  all.reserve(parts_.size());
  for (const auto& parts : parts_)
    all.push_back(parts.size() == 1 ? parts.front() : std::make_shared<Joined>(parts));
  return all;
}

}  // namespace spectrad
