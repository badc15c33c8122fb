#include "daemon/io/capture/capturer.hpp"

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr auto problem_memory = std::chrono::seconds(15);

// More events than this begin a new file, so that a description stays quick to write.
constexpr std::size_t most_annotations = 1024;

}  // namespace

Capturer::Capturer(const CaptureTarget& target, const OutputContext& context)
    : target_(target),
      description_(context.description),
      signal_(context.samples),
      ring_(context.ring),
      folder_(context.shared.get<FolderIndexes>().of(target.path.parent_path())) {}

void Capturer::take_up_earlier_files() try {
  shelf_.take_up(target_.path, recorder_of(description_), *std::exchange(folder_, nullptr));
} catch (const std::system_error& error) {
  fail(target_.path, error, 0);
}

void Capturer::take(const Delivery& delivery) {
  if (!hold_) return;
  std::visit(Overloaded{[this](const Results& results) {
                          write_until(results.first_sample + results.samples, false);
                        },
                        [this](const SegmentEnd& end) { write_until(end.next_sample, true); },
                        [this](const Gap& gap) {
                          write_until(gap.first_sample, true);
                          write_until(gap.end(), true);
                        },
                        [this](const Events& some) {
                          for (const Event& event : some.events) note(event);
                          told_until_ = some.next_sample;
                          write_until(reached_, false);
                        },
                        [](const Change& /*unused*/) {}},
             delivery);
}

void Capturer::switch_to(const Description& description, SampleIndex first_sample) {
  if (hold_ && description.center_frequency != description_.center_frequency)
    write_until(first_sample, true);
  description_ = description;
}

void Capturer::note(const Event& event) {
  const bool is_new =
      event.has_ended ? known_.erase(event.id) == 0 : known_.insert(event.id).second;
  for (Capture& capture : captures_) {
    CaptureFile& file = capture.file;
    const bool overlaps = event.first_sample >= file.samples().first &&
                          event.first_sample < capture.limit &&
                          event.first_sample - target_.before < end_of_capture(capture) &&
                          file.events.size() < most_annotations;
    if (is_new ? !overlaps : !file.events.contains(event.id)) continue;
    file.events[event.id] = event;
    capture.is_described = false;
    return;
  }
  if (!is_new) return;
  if (may_begin(event.first_sample)) return begin(event);
  ++skipped_;
  warnings_("{}: event {} is not captured, since the limit of {} in {} is reached",
            description_.name(), event.id, plural(target_.most_files, "file"),
            format_duration(Seconds(target_.period)));
}

bool Capturer::may_begin(SampleIndex sample) {
  const auto most = static_cast<double>(target_.most_files);
  const double seconds =
      static_cast<double>(std::max<Count>(0, sample - spent_at_)) / signal_.sample_rate;
  spent_ = std::max(0.0, spent_ - most * seconds / target_.period);
  spent_at_ = std::max(spent_at_, sample);
  if (spent_ + 1 > most + 1e-9) return false;
  ++spent_;
  return true;
}

void Capturer::begin(const Event& event) try {
  const SampleIndex wanted = std::max(event.first_sample - target_.before, last_break_);
  const std::optional<Ring::Hold::Stretch> held = hold_->stretch_from(wanted);
  if (!held) return void(++skipped_);
  const SampleIndex first = std::max(wanted, held->samples.first);
  const bool is_dated = signal_.sample_rate.is_known() && event.dating.time;
  CaptureFile file(
      with_time(target_.path, is_dated ? *event.dating.time : Timestamp::now()), signal_,
      description_,
      {first, held->dating.after(first - held->samples.first, signal_.sample_rate).time},
      target_.only_band);
  file.events[event.id] = event;
  const double seconds = target_.longest.time.value_or(Seconds(1e30)).count();
  const Count longest =
      std::min(target_.longest.bytes.value_or(far_away) / file.sample_bytes(),
               static_cast<Count>(std::min(seconds * signal_.sample_rate, 0x1p60)));
  captures_.push_back({std::move(file), first + std::max<Count>(1, longest)});
} catch (const std::system_error& error) {
  fail(target_.path, error, 1);
}

// While one of its events goes on, that is its limit.
SampleIndex Capturer::end_of_capture(const Capture& capture) const {
  SampleIndex end = capture.file.samples().end();
  for (const auto& [id, event] : capture.file.events)
    end = std::max(
        end, event.has_ended ? event.first_sample + event.samples + target_.after : capture.limit);
  return std::min(end, capture.limit);
}

// Events come behind the results that show them. So the results before the latest are the last
// whose events are all known.
void Capturer::write_until(SampleIndex reached, bool breaks_off) {
  if (reached > reached_ || breaks_off) told_until_ = breaks_off ? reached : reached_;
  reached_ = std::max(reached_, reached);
  if (breaks_off) last_break_ = reached;
  std::erase_if(captures_, [&](Capture& capture) { return write(capture, breaks_off); });
  hold_->advance_to(std::max(last_break_, told_until_ - target_.event_delay - target_.before));
}

// True if the capture is over. No later event can overlap it by then.
bool Capturer::write(Capture& capture, bool breaks_off) try {
  CaptureFile& file = capture.file;
  const SampleIndex end = end_of_capture(capture);
  const SampleIndex certain = told_until_ - target_.event_delay;
  const bool goes_on =
      std::ranges::any_of(file.events, [](const auto& entry) { return !entry.second.has_ended; });
  const SampleIndex until = std::min(end, breaks_off ? last_break_ : goes_on ? certain : reached_);
  const std::optional<Ring::Hold::Stretch> held = hold_->stretch_from(file.samples().end());
  if (held && held->samples.first <= file.samples().end()) file.append(*held, until);
  if (breaks_off || end <= certain - target_.before) {
    file.finish();
    log::routine(fmt::format("{}: captured {}", description_.name(), file.path().native()));
    ++finished_;
    shelf_.add(file.path());
    shelf_.trim(target_.keep);
    problem_.clear();
    return true;
  }
  // A stream may fall silent at any moment, so the description does not wait for the end.
  const bool has_begun = std::exchange(capture.has_description, true);
  if (!has_begun || (!capture.is_described && !goes_on && file.samples().end() == end)) {
    file.write_description();
    capture.is_described = !goes_on && file.samples().end() == end;
  }
  return false;
} catch (const std::system_error& error) {
  capture.file.remove();
  fail(capture.file.path(), error, std::ssize(capture.file.events));
  return true;
}

void Capturer::fail(const std::filesystem::path& path, const std::system_error& error,
                    Count events) {
  skipped_ += events;
  problem_ = fmt::format("cannot write {}: {}", path.native(), error.code().message());
  failed_at_ = Clock::now();
  warnings_("{}: {}; {} not captured", description_.name(), problem_, plural(events, "event"));
}

void Capturer::look_after() {
  if (!folder_) shelf_.trim(target_.keep);
  if (Clock::now() - failed_at_ > problem_memory) problem_.clear();
}

void Capturer::close() {
  if (hold_) write_until(reached_, true);
  hold_.reset();
  is_closed_ = true;
}

OutputStatus Capturer::status() const {
  return {.problem = problem_,
          .closed = is_closed_,
          .counts = {{"captures", "Captures that are finished.", finished_},
                     {"events_skipped",
                      "Events that were not captured, for the limit or for the disk.", skipped_}}};
}

}  // namespace spectrad
