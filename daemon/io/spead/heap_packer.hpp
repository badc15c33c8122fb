// Gathers a product's spectra, and makes the packets of their heaps.
//
// Heaps begin where the count of spectra is a multiple of their length, so that those of all
// senders cover the same times.
#pragma once

#include "daemon/io/loan.hpp"
#include "daemon/io/spead/spead_output.hpp"

namespace spectrad::spead {

class HeapPacker {
 public:
  using Send =
      std::function<void(Count address, const std::string& head, std::span<const std::byte> part)>;

  HeapPacker(const HeapTarget& target, Description description, Send send);

  // Throws Refusal for spectra whose timestamps would not fit other senders'.
  void add(const Results& results, Loan& loan);

  void describe();  // Sends the items' descriptions.

 private:
  Count number_of_first(const Results& results) const;
  void note_missing(Loan& loan, Count result);
  void send_heap(Count antenna, Count address);
  Count next_heap_number();

  const HeapTarget& target_;
  const Description description_;
  const Send send_;
  const Count polarisations_;
  const Count antennas_;
  const Count bins_;       // In all.
  const Count heap_bins_;  // For one address.

  std::vector<std::byte> spectra_;  // As the product gives them.
  Count first_ = 0;                 // The number of the first of those.
  Count held_ = 0;
  std::vector<bool> is_missing_;  // For each antenna and address.
  std::vector<std::byte> heap_;
  Count heaps_sent_ = 0;
};

}  // namespace spectrad::spead
