// What a viewer finds on opening the page: coarse rows of a product's recent results, and its
// events. Its owner has the lock.
#pragma once

#include <deque>
#include <map>

#include "daemon/live/picture.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

// Where a row of the waterfall lies. A row may stand for several results, and this is the latest's.
struct RowPlace {
  SampleIndex first_sample = 0;
  std::optional<Timestamp> time;
  bool follows_break = false;
};

class RowHistory {
 public:
  static constexpr Count columns = 1024;

  struct Row {
    RowPlace place;
    Picture peak;
  };

  // A row has the greatest values of `period`.
  RowHistory(Count most_rows, Duration period) : most_rows_(most_rows), period_(period) {}

  void add(const Picture& peak, RowPlace place);
  void note_break() { follows_break_ = true; }
  const std::deque<Row>& rows() const { return rows_; }  // The oldest first.

 private:
  Count most_rows_;
  Duration period_;
  std::deque<Row> rows_;
  Instant began_;  // The last row.
  bool follows_break_ = false;
};

class EventLog {
 public:
  void add(const Event& event);

  Count version() const { return version_; }
  std::vector<const Event*> changed_since(Count version) const;

 private:
  static constexpr std::size_t most_events = 500;

  std::map<Count, std::pair<Count, Event>>
      events_;  // By id, with the version of their last change.
  Count version_ = 0;
};

}  // namespace spectrad
