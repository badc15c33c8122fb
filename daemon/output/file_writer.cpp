#include "daemon/output/file_writer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_unnoted = 1024;
constexpr auto drawing_interval = std::chrono::seconds(5);

// A little room is soon gone again, and health should not waver with it.
constexpr Count least_room = MiB;

Range range_of(const Delivery& line) {
  if (const auto* gap = std::get_if<Gap>(&line)) return {gap->first_sample, gap->samples};
  const auto* events = std::get_if<Events>(&line);
  return {events != nullptr ? events->next_sample : std::get<SegmentEnd>(line).next_sample, 0};
}

}  // namespace

FileWriter::FileWriter(FileTarget target, Description description)
    : target_(std::move(target)),
      description_(std::move(description)),
      series_(target_.path, description_),
      name_(series_.name_at(Timestamp::now())) {
  try {
    if (target_.replace && std::filesystem::is_directory(name_))
      throw std::system_error(EISDIR, std::generic_category());
    file_ =
        series_.create(target_.replace ? name_.native() + ".part" : name_.native(), description_);
  } catch (const std::system_error& error) {
    throw Refusal(
        fmt::format("cannot write {}: {}", printable(name_.native()), error.code().message()));
  }
}

void FileWriter::write(const Delivery& delivery) {
  const auto* results = std::get_if<Results>(&delivery);
  results != nullptr ? write_rows(*results) : note(delivery);
  if (target_.replace) file_->keep(false);
}

void FileWriter::write_rows(Results rest) {
  try {
    while (rest.count > 0) {
      const Timestamp time = time_of(rest);
      const bool misnamed = !file_->is_used() && !target_.replace && series_.name_at(time) != name_;
      const bool ended = !file_->encoding().spans_segments() && file_->rows() > 0 && !next_sample_;
      if (outdated_ || misnamed || ended || file_->orphaned() || rows_that_fit(rest) == 0)
        open_next(time);
      write_notes();
      if (file_->rows() == 0) period_ = period_of(time);
      const Count count = std::max<Count>(1, rows_that_fit(rest));
      file_->append(rest.part({0, count}, description_.sample_rate));
      rest = rest.part({count, rest.count - count}, description_.sample_rate);
      next_sample_ = rest.first_sample;
    }
    // Rows that are yet to be drawn show nothing about the disk.
    if (!file_->encoding().is_redrawn()) recover();
  } catch (const std::system_error& error) {
    fail(error);
    lacked_bytes_ = rest.bytes();
    status_.samples_lost += rest.samples;
    failures_("{}: {}; lost {} from sample {} on", description_.name(), status_.problem,
              plural(rest.count, "result"), rest.first_sample);
    note(rest.as_gap(GapCause::disk_full));
  }
}

// Without a sample rate, the results' own times run at a sample a second, and mean nothing.
Timestamp FileWriter::time_of(const Results& results) const {
  return description_.sample_rate != 1 && results.dating.time ? *results.dating.time
                                                              : Timestamp::now();
}

// They count from 1970, so that hours and days begin when those of UTC do.
Count FileWriter::period_of(Timestamp time) const {
  if (!target_.rotate.time) return 0;
  const __int128_t nanoseconds = __int128_t{time.seconds} * 1'000'000'000 + time.nanoseconds;
  return static_cast<Count>(nanoseconds /
                            std::max<Count>(1, std::llround(target_.rotate.time->count() * 1e9)));
}

// A file takes its first row whatever the limits.
Count FileWriter::rows_that_fit(const Results& results) const {
  Count rows = results.count;
  if (target_.rotate.bytes) {
    rows = std::clamp<Count>(
        (*target_.rotate.bytes - file_->bytes()) / file_->encoding().most_row_bytes(), 0, rows);
  }
  const auto in_period = [&](Count row) {
    const Results dated{.dating = results.dating.after(row * results.frames * description_.hop,
                                                       description_.sample_rate)};
    return period_of(time_of(dated)) == period_;
  };
  if (target_.rotate.time && rows > 0 && !(in_period(0) && in_period(rows - 1))) {
    const Count most = std::exchange(rows, 0);
    while (rows < most && in_period(rows)) ++rows;
  }
  return file_->rows() == 0 ? std::max<Count>(1, rows) : rows;
}

void FileWriter::open_next(Timestamp time) {
  const bool deleted = file_->orphaned();
  if (deleted && target_.replace) throw std::system_error(ENOENT, std::generic_category());
  outdated_ = true;
  series_.expire(target_.keep, file_->bytes());
  file_->redraw();
  // An unused file gives up its name first, since the next may want the same.
  if (!file_->is_used()) file_->discard();
  const std::filesystem::path name = series_.name_at(time);
  const std::unique_ptr<ResultFile> last = std::exchange(file_, series_.create(name, description_));
  if (deleted) {
    failures_("{}: {} was deleted; going on in {}", description_.name(), last->path().native(),
              path().native());
  } else if (last->is_used()) {
    log::routine(fmt::format("{}: going on in {}", description_.name(), path().native()));
  }
  name_ = name;
  outdated_ = false;
  series_.add_finished(*last);
  series_.expire(target_.keep, file_->bytes());
}

void FileWriter::switch_to(Description description) {
  if (next_sample_) note(SegmentEnd{*next_sample_});
  description_ = std::move(description);
  outdated_ = true;
}

void FileWriter::note(const Delivery& line) {
  if (!std::holds_alternative<Events>(line)) next_sample_.reset();
  Gap* last = unnoted_.empty() ? nullptr : std::get_if<Gap>(&unnoted_.back());
  const Gap* gap = std::get_if<Gap>(&line);
  if (last != nullptr && gap != nullptr && gap->cause == last->cause &&
      gap->first_sample == last->end()) {
    last->samples += gap->samples;
  } else if (unnoted_.size() < most_unnoted) {
    unnoted_.push_back(line);
  } else {
    const SampleIndex first = range_of(unnoted_.back()).first;
    unnoted_.back() = Gap{first, range_of(line).end() - first, GapCause::disk_full};
  }
  try {
    write_notes();
  } catch (const std::system_error& error) {
    if (status_.problem.empty())
      failures_("{}: cannot write beside {}: {}", description_.name(), path().native(),
                error.code().message());
    fail(error);
  }
}

void FileWriter::write_notes() {
  if (!unnoted_.empty() && file_->orphaned()) open_next(Timestamp::now());
  for (; !unnoted_.empty(); unnoted_.pop_front()) {
    std::visit([this](const auto& line) { file_->append(line); }, unnoted_.front());
  }
}

void FileWriter::look_after() {
  // A file that may never get a row does not push out one that has some.
  series_.expire(file_->is_used() ? target_.keep : FileLimit{target_.keep.time}, file_->bytes());
  try {
    if (status_.closed || !status_.problem.empty() ||
        (!target_.replace && Clock::now() >= next_drawing_)) {
      file_->redraw();
      next_drawing_ = Clock::now() + drawing_interval;
    }
    if (status_.problem.empty()) return;
    if (outdated_ || file_->orphaned()) open_next(Timestamp::now());
    write_notes();
    file_->try_room(std::max(least_room, lacked_bytes_));
    recover();
  } catch (const std::system_error& error) {
    fail(error);
  }
}

void FileWriter::fail(const std::system_error& error) {
  status_.problem = fmt::format("cannot write {}: {}", path().native(), error.code().message());
}

void FileWriter::recover() {
  if (std::exchange(status_.problem, "").empty()) return;
  recoveries_("{}: {} can be written again", description_.name(), path().native());
}

void FileWriter::close() {
  if (next_sample_) note(SegmentEnd{*next_sample_});
  status_.closed = true;
  look_after();
  if (target_.replace) file_->keep(false);
}

void FileWriter::finish() {
  if (target_.replace) file_->rename(name_);
  file_->keep(true);
}

}  // namespace spectrad
