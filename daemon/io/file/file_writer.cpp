#include "daemon/io/file/file_writer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "daemon/io/wire.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_unnoted = 1024;
constexpr auto drawing_interval = std::chrono::seconds(5);

// A little room is soon gone again, and health should not waver with it.
constexpr Count least_room = MiB;

// Under `rotate`, so much is kept free for the lines that begin and end a segment.
constexpr Count segment_note_bytes = 320;

// These come of a wrong name or wrong rights. Any other, such as a full disk, may pass by itself.
bool is_lasting(const std::error_code& error) {
  constexpr std::array lasting{ENOENT, ENOTDIR, EISDIR, EEXIST,       EACCES, EPERM,
                               EROFS,  ELOOP,   EINVAL, ENAMETOOLONG, EMFILE};
  return std::ranges::count(lasting, error.value()) > 0;
}

Range range_of(const Delivery& line) {
  if (const auto* gap = std::get_if<Gap>(&line)) return {gap->first_sample, gap->samples};
  return {end_of(line), 0};
}

}  // namespace

FileWriter::FileWriter(FileTarget target, Description description,
                       std::shared_ptr<FolderIndex> folder)
    : target_(std::move(target)),
      description_(std::move(description)),
      series_(target_.path, target_.variant, description_, std::move(folder)),
      name_(series_.name_at(Timestamp::now())) {}

void FileWriter::open() {
  try {
    if (target_.replace && std::filesystem::is_directory(name_))
      throw std::system_error(EISDIR, std::generic_category());
    file_ =
        series_.create(target_.replace ? name_.native() + ".part" : name_.native(), description_);
  } catch (const std::system_error& error) {
    fail(error);
    if (target_.replace || is_lasting(error.code())) throw Refusal(printable(status_.problem));
  }
}

void FileWriter::start() {
  has_started_ = true;
  if (!file_) failures_("{}: {}; trying again", description_.name(), status_.problem);
  look_after();
}

void FileWriter::write(Loan& loan) {
  std::holds_alternative<Results>(loan.outline()) ? write_rows(loan) : note(loan.outline());
  if (target_.replace) file_->keep(false);
}

void FileWriter::write_rows(Loan& loan) {
  const auto& all = std::get<Results>(loan.outline());
  Results rest = all;
  try {
    while (rest.count > 0) {
      const Timestamp time = time_of(rest);
      if (needs_new_file(rest)) open_next(time);
      write_notes();
      if (file_->rows() == 0) period_ = period_of(time);
      const Count count = std::max<Count>(1, rows_that_fit(rest));
      expire(true);
      try {
        file_->append(loan, {all.count - rest.count, count});
      } catch (const Truncated&) {
        if (can_append()) throw;
        continue;
      }
      rest = rest.part({count, rest.count - count}, description_.sample_rate);
      next_sample_ = rest.first_sample;
      next_time_ = time_of(rest);
      last_row_is_short_ =
          !all.is_uneven && description_.samples_per_result != all.frames * description_.hop;
    }
    // Rows that are yet to be drawn show nothing about the disk.
    if (!file_->format().is_redrawn) recover();
  } catch (const std::system_error& error) {
    fail(error);
    lacked_bytes_ = rest.count * loan.result_bytes();
    status_.samples_lost += rest.samples;
    failures_("{}: {}; lost {} from sample {} on", description_.name(), status_.problem,
              plural(rest.count, "result"), rest.first_sample);
    note(rest.as_gap(GapCause::disk_full));
  }
}

bool FileWriter::needs_new_file(const Results& next) const {
  if (outdated_ || !can_append()) return true;
  const bool misnamed =
      !file_->is_used() && !target_.replace && series_.name_at(time_of(next)) != name_;
  const bool ended = file_->format().holds_one_segment && file_->rows() > 0 && !next_sample_;
  return misnamed || ended || rows_that_fit(next) == 0;
}

// Without a sample rate, the results' own times run at a sample a second, and mean nothing.
Timestamp FileWriter::time_of(const Results& results) const {
  return description_.sample_rate.is_known() && results.dating.time ? *results.dating.time
                                                                    : Timestamp::now();
}

// They count from 1970, so that hours and days begin when those of UTC do.
Count FileWriter::period_of(Timestamp time) const {
  if (!target_.rotate.time) return 0;
  const __int128_t nanoseconds = __int128_t{time.seconds} * 1'000'000'000 + time.nanoseconds;
  return static_cast<Count>(nanoseconds /
                            std::max<Count>(1, std::llround(target_.rotate.time->count() * 1e9)));
}

// A file takes its first row whatever the limits, unless events have filled it.
Count FileWriter::rows_that_fit(const Results& results) const {
  Count rows = std::clamp<Count>(room() / file_->most_row_bytes(), 0, results.count);
  const auto in_period = [&](Count row) {
    const Results dated{.dating = results.dating.after(row * (results.samples / results.count),
                                                       description_.sample_rate)};
    return period_of(time_of(dated)) == period_;
  };
  if (target_.rotate.time && rows > 0 && !(in_period(0) && in_period(rows - 1))) {
    const Count most = std::exchange(rows, 0);
    while (rows < most && in_period(rows)) ++rows;
  }
  const bool takes_any = file_->rows() == 0 && (!file_->has_content() || room() > 0);
  return takes_any ? std::max<Count>(1, rows) : rows;
}

// The bytes that the present file and its notes may still grow by.
Count FileWriter::room() const {
  return target_.rotate.bytes ? *target_.rotate.bytes - segment_note_bytes - file_->bytes()
                              : std::numeric_limits<Count>::max();
}

bool FileWriter::can_append() const {
  return file_ && file_->condition() == ResultFile::Condition::intact;
}

// A sound file stays the present one until the next is there, so that it can tell of a full disk.
// Any other gives up its name first, since the next may want the same.
void FileWriter::open_next(Timestamp time) {
  const auto condition = file_ ? file_->condition() : ResultFile::Condition::intact;
  const bool is_spoilt = condition != ResultFile::Condition::intact;
  const bool is_deleted = condition == ResultFile::Condition::deleted;
  if (is_spoilt && target_.replace)
    throw std::system_error(is_deleted ? ENOENT : ESTALE, std::generic_category());
  outdated_ = true;
  expire(false);
  const std::filesystem::path last = path();
  if (file_) file_->redraw();
  if (file_ && (is_spoilt || !file_->is_used())) retire(std::move(file_));
  const std::filesystem::path name = series_.name_at(time);
  std::unique_ptr<ResultFile> finished = std::exchange(file_, series_.create(name, description_));
  name_ = name;
  outdated_ = false;
  last_row_is_short_ = false;
  if (is_spoilt) {
    failures_("{}: {} was {}; going on in {}", description_.name(), last.native(),
              is_deleted ? "deleted" : "truncated", path().native());
  } else if (finished) {
    log::routine(fmt::format("{}: going on in {}", description_.name(), path().native()));
    retire(std::move(finished));
  } else if (path() != last) {
    log::routine(fmt::format("{}: writing to {}", description_.name(), path().native()));
  }
}

void FileWriter::retire(std::unique_ptr<ResultFile> file) {
  const bool is_deleted = file->condition() == ResultFile::Condition::deleted;
  file->tidy_up();
  if (file->is_used() && !is_deleted) series_.add_finished(file->path(), file->has_content());
}

// Old files go before new rows are written, since those may need their room.
void FileWriter::expire(bool gets_content) {
  series_.expire(target_.keep,
                 {file_ ? file_->bytes() : 0, gets_content || (file_ && file_->has_content())});
}

void FileWriter::switch_to(Description description) {
  if (next_sample_) note(SegmentEnd{*next_sample_});
  description_ = std::move(description);
  outdated_ = true;
}

void FileWriter::note(const Delivery& line) {
  if (std::holds_alternative<SegmentEnd>(line) || std::holds_alternative<Gap>(line))
    next_sample_.reset();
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
  for (; !unnoted_.empty(); unnoted_.pop_front()) {
    if (!can_append()) open_next(Timestamp::now());
    std::visit(Overloaded{[this](Events& some) { write_events(some); }, [](Results& /*never*/) {},
                          [this](const auto& line) { file_->append(line); }},
               unnoted_.front());
  }
}

// Each event is removed from `some` once it is written. A file takes its first whatever the limits.
void FileWriter::write_events(Events& some) {
  while (!some.events.empty()) {
    std::string lines;
    auto next = some.events.begin();
    for (; next != some.events.end(); ++next) {
      const std::string line = wire::line(*next);
      const bool must_stay = last_row_is_short_ || (lines.empty() && !file_->has_content());
      if (!must_stay && std::ssize(lines) + std::ssize(line) > room()) break;
      lines += line;
    }
    if (lines.empty()) {
      open_next(next_time_.value_or(Timestamp::now()));
      continue;
    }
    expire(true);
    file_->append_events(lines);
    some.events.erase(some.events.begin(), next);
  }
}

void FileWriter::look_after() {
  if (!has_started_) return;
  expire(false);
  try {
    if (file_ && (status_.closed || !status_.problem.empty() ||
                  (!target_.replace && Clock::now() >= next_drawing_))) {
      file_->redraw();
      next_drawing_ = Clock::now() + drawing_interval;
    }
    if (status_.problem.empty()) return;
    if (outdated_ || !can_append()) open_next(Timestamp::now());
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
  if (!unnoted_.empty()) {
    log::warning("{}: {} lacks its notes from sample {} on", description_.name(), path().native(),
                 range_of(unnoted_.front()).first);
  }
  if (target_.replace) file_->keep(false);
}

void FileWriter::finish() {
  if (target_.replace) file_->rename(name_);
  if (file_) file_->keep(true);
}

}  // namespace spectrad
