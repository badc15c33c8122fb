#include "daemon/engine/loans.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {

Loans::Loans(const StreamPlan& plan) {
  for (const RingPlan& ring : plan.rings) lent_until_.emplace_back(ring.products.size());
  begin_all_at(0);
}

void Loans::begin_all_at(SampleIndex sample) {
  products_at_.clear();
  for (std::vector<SampleIndex>& ring : lent_until_) {
    std::ranges::fill(ring, sample);
    if (!ring.empty()) products_at_[sample] += std::ssize(ring);
  }
}

void Loans::succeed(Loans& earlier) {
  lent_ = std::exchange(earlier.lent_, {});
  first_own_ticket_ = next_ticket_ = earlier.next_ticket_;
  heap_bytes_ = earlier.heap_bytes_;
  if (!earlier.products_at_.empty()) begin_all_at(earlier.products_at_.begin()->first);
}

Loans::Ticket Loans::lend(ProductPlace product, SampleIndex end, Parts parts, Count heap_bytes,
                          Instant now) {
  lent_.emplace(next_ticket_, Loan{std::move(parts), heap_bytes, now, products_at_.begin()->first});
  heap_bytes_ += heap_bytes;
  const SampleIndex before = std::exchange(lent_until_[product.ring][product.product], end);
  ++products_at_[end];
  if (--products_at_[before] == 0) products_at_.erase(before);
  return next_ticket_++;
}

void Loans::tie_to_previous(Ticket ticket) {
  const auto loan = lent_.find(ticket);
  if (loan != lent_.begin())
    loan->second.delivered_before = std::prev(loan)->second.delivered_before;
}

void Loans::hand_back(Ticket ticket) {
  heap_bytes_ -= lent_.at(ticket).heap_bytes;
  lent_.erase(ticket);
}

std::optional<SampleIndex> Loans::delivered() const {
  if (products_at_.empty()) return std::nullopt;
  return lent_.empty() ? products_at_.begin()->first : lent_.begin()->second.delivered_before;
}

}  // namespace spectrad
