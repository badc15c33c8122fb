#include "daemon/formats/frame_sets.hpp"

#include <fmt/core.h>

#include <cmath>

#include "daemon/formats/decoded.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// More sets than this in a row with no frame at all are a gap, even where losses are flagged.
constexpr Count most_flagged_sets = 64;

// The frames of one segment, by set and then by source.
struct FrameRun {
  std::vector<StoredFrame> frames;
  std::optional<Timestamp> time;
  Count missing_before = 0;

  Range sets() const { return {frames.front().set, frames.back().set - frames.front().set + 1}; }
};

class FrameSets final : public DecodedRecording {
 public:
  FrameSets(StoredFile file, const FrameShape& shape, FrameRun run)
      : file_(std::move(file)), shape_(shape), run_(std::move(run)) {}

  std::string name() const override { return file_.name(); }
  std::optional<Count> size() const override { return run_.sets().count * set_bytes(); }
  std::optional<Timestamp> time() const override { return run_.time; }
  Count samples_missing_before() const override { return run_.missing_before; }

  std::vector<Missing> missing() const override {
    std::vector<Missing> all;
    std::vector<Count> next(shape_.sources, run_.sets().first);
    const auto lacks_until = [&](Count source, Count set) {
      if (set == next[source]) return;
      all.push_back({{(next[source] - run_.sets().first) * shape_.samples,
                      (set - next[source]) * shape_.samples},
                     {source * shape_.layout.channels, shape_.layout.channels}});
    };
    for (const StoredFrame& frame : run_.frames) {
      lacks_until(frame.source, frame.set);
      next[frame.source] = frame.set + 1;
    }
    for (Count source = 0; source < shape_.sources; ++source)
      lacks_until(source, run_.sets().end());
    std::ranges::stable_sort(all, {}, [](const Missing& one) { return one.samples.first; });
    return all;
  }

 private:
  Count set_bytes() const { return shape_.sources * shape_.frame_bytes(); }

  std::span<const std::byte> decode() override try {
    const Range sets{run_.sets().first + sets_done_,
                     std::min(divide_up(MiB, set_bytes()), run_.sets().count - sets_done_)};
    batch_.assign(sets.count * set_bytes(), {});
    std::vector<std::byte> payload(shape_.frame_bytes());
    for (auto frame = std::ranges::lower_bound(run_.frames, sets.first, {}, &StoredFrame::set);
         frame != run_.frames.end() && frame->set < sets.end(); ++frame) {
      file_.read(frame->offset, payload);
      shape_.place(frame->source, payload, &batch_[(frame->set - sets.first) * set_bytes()]);
    }
    sets_done_ += sets.count;
    if (sets.count == 0) batch_ = std::vector<std::byte>();
    return batch_;
  } catch (const Refusal& refusal) {
    throw DecodingError(refusal.what());
  }

  void restart() override { sets_done_ = 0; }

  const StoredFile file_;
  const FrameShape shape_;
  const FrameRun run_;
  Count sets_done_ = 0;
  std::vector<std::byte> batch_;
};

std::vector<FrameRun> runs_of(std::span<const StoredFrame> frames, const FrameShape& shape,
                              bool flags_missing) {
  std::vector<FrameRun> runs;
  for (auto first = frames.begin(), end = first; first != frames.end(); first = end) {
    end = std::find_if(first, frames.end(),
                       [&](const StoredFrame& frame) { return frame.set != first->set; });
    if (!flags_missing && end - first < shape.sources) continue;
    const Count lost = first->set - (runs.empty() ? frames.front().set : runs.back().sets().end());
    if (lost > (Count{1} << 60) / shape.samples)
      throw Refusal("its frames lie too far apart in time");
    if (runs.empty() || lost > (flags_missing ? most_flagged_sets : 0))
      runs.push_back({.missing_before = lost * shape.samples});
    runs.back().frames.insert(runs.back().frames.end(), first, end);
  }
  return runs;
}

}  // namespace

SampleLayout FrameShape::set_layout() const {
  return {layout.format, layout.channels * sources,
          layout.channels == 1 && sources > 1 ? samples : 1};
}

void FrameShape::place(Count source, std::span<const std::byte> payload, std::byte* set) const {
  if (layout.channels == 1 || sources == 1) {
    std::ranges::copy(payload, set + source * frame_bytes());
  } else {
    interleave(source, payload, set);
  }
}

void FrameShape::interleave(Count source, std::span<const std::byte> payload,
                            std::byte* set) const {
  const Count bits = layout.sample_bits();
  for (Count sample = 0; sample < samples; ++sample) {
    const Count from = sample * bits;
    const Count to = (sample * sources + source) * bits;
    if (bits >= 8) {
      std::copy_n(&payload[from / 8], bits / 8, set + to / 8);
    } else {
      set[to / 8] |= (payload[from / 8] >> from % 8 & std::byte((1 << bits) - 1)) << to % 8;
    }
  }
}

void describe_frames(const StoredFile& stored, std::vector<StoredFrame> frames,
                     const FrameShape& shape,
                     const std::function<std::optional<Timestamp>(Count set)>& time_of,
                     bool flags_missing, SampleFile& file) {
  const auto place_of = [](const StoredFrame& frame) { return std::pair(frame.set, frame.source); };
  std::ranges::stable_sort(frames, {}, place_of);
  if (const auto twice = std::ranges::adjacent_find(frames, {}, place_of); twice != frames.end())
    throw Refusal(fmt::format("its frames at bytes {} and {} have the same time and thread",
                              twice[0].offset, twice[1].offset));
  std::vector<FrameRun> runs = runs_of(frames, shape, flags_missing);
  if (runs.empty())
    throw Refusal(
        "no time has valid samples of every channel; when_missing: flag goes on without some");
  if (const Count last = frames.back().set + 1 - runs.back().sets().end(); last > 0)
    file.warnings.push_back(fmt::format("its last {} lack a channel, and go unused",
                                        plural(last * shape.samples, "sample")));
  file.describe(shape.set_layout());
  file.start = {.time =
                    runs.front().missing_before == 0 ? time_of(frames.front().set) : std::nullopt};
  for (FrameRun& run : runs) {
    run.time = time_of(run.sets().first);
    file.segments.push_back(std::make_shared<FrameSets>(stored, shape, std::move(run)));
  }
}

Count frames_in_a_second(double sample_rate, const FrameShape& shape) {
  const double frames = sample_rate / static_cast<double>(shape.samples);
  if (frames < 1 || frames > 0x1p24 || std::abs(frames - std::round(frames)) > 1e-6) {
    throw Refusal(fmt::format(
        "a sample_rate of {} does not give a whole number of its frames of {} in a second",
        sample_rate, plural(shape.samples, "sample")));
  }
  return std::llround(frames);
}

}  // namespace spectrad
