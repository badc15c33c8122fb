// The deliveries of one stream that its outputs hold, and how far the stream has been delivered.
// All of the stream's rings share it, on the engine's thread. It passes from one plan to the next.
#pragma once

#include <map>

#include "daemon/engine/work.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

class Loans {
 public:
  using Ticket = Count;

  explicit Loans(const StreamPlan& plan);

  // Takes over the loans of the same stream under its earlier plan.
  void succeed(Loans& earlier);

  // Keeps `parts` until the ticket is handed back. The product's next delivery begins at `end`.
  Ticket lend(ProductPlace product, SampleIndex end, Parts parts, Count heap_bytes, Instant now);

  // The loan before this one, if any is still out, counts as delivered only together with it.
  void tie_to_previous(Ticket ticket);

  void hand_back(Ticket ticket);

  // No result that has yet to leave the outputs begins below this. None without any product.
  std::optional<SampleIndex> delivered() const;
  SampleIndex lent_until(ProductPlace product) const {
    return lent_until_[product.ring][product.product];
  }

  Count count() const { return std::ssize(lent_); }
  Count heap_bytes() const { return heap_bytes_; }
  Instant oldest() const { return lent_.empty() ? never : lent_.begin()->second.lent_at; }
  bool has_any_of_earlier_plan() const {
    return !lent_.empty() && lent_.begin()->first < first_own_ticket_;
  }

 private:
  struct Loan {
    Parts parts;
    Count heap_bytes = 0;
    Instant lent_at;
    SampleIndex delivered_before = 0;  // What counts as delivered while this is the oldest loan.
  };

  void begin_all_at(SampleIndex sample);

  std::map<Ticket, Loan> lent_;
  std::vector<std::vector<SampleIndex>> lent_until_;  // By ring, then by product.
  std::map<SampleIndex, Count> products_at_;          // How many have got to each of those.
  Ticket next_ticket_ = 0;
  Ticket first_own_ticket_ = 0;
  Count heap_bytes_ = 0;
};

}  // namespace spectrad
