#include "daemon/io/spead/heap_packer.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "daemon/io/spead/heaps.hpp"

namespace spectrad::spead {

HeapPacker::HeapPacker(const HeapTarget& target, Description description, Send send)
    : target_(target),
      description_(std::move(description)),
      send_(std::move(send)),
      polarisations_(polarisations_in(description_.channel_axes)),
      antennas_(description_.channels / polarisations_),
      bins_(description_.axes.front().size),
      heap_bins_(bins_ / std::ssize(target.addresses)),
      spectra_(target.spectra * description_.result_bytes()),
      heap_(heap_bins_ * target.spectra * polarisations_ * 2),
      // Receivers tell heaps apart by their numbers, also across a restart of their sender.
      heaps_sent_(Timestamp::now().seconds << 20) {}

Count HeapPacker::number_of_first(const Results& results) const {
  const Count step = description_.samples_per_result.value();
  if (!target_.sync_time) return results.first_sample / step;
  if (!results.dating.time || results.dating.clock == TimeSource::arrival)
    throw Refusal("sync_time needs samples that their sender or start_time has dated");
  const Timestamp& time = *results.dating.time;
  const double rate = description_.sample_rate;
  const long double samples = (static_cast<long double>(time.seconds - target_.sync_time->seconds) +
                               1e-9L * (time.nanoseconds - target_.sync_time->nanoseconds)) *
                              rate;
  const Count number = std::llround(samples / step);
  // Times are kept to a nanosecond, and have been rounded a few times.
  if (number < 0 ||
      std::abs(samples - static_cast<long double>(number) * step) > 0.25 + 2e-9 * rate)
    throw Refusal(
        fmt::format("its spectra do not begin at multiples of {0} samples after sync_time; give "
                    "the input align: {0}",
                    step));
  return number;
}

void HeapPacker::add(const Results& results, Loan& loan) {
  const Count first = number_of_first(results);
  for (Count result = 0; result < results.count; ++result) {
    if (first + result != first_ + held_ || held_ == 0) {
      std::tie(first_, held_) = std::pair(first + result, 0);
      if (first_ % target_.spectra != 0) continue;
      is_missing_.assign(antennas_ * target_.addresses.size(), false);
    }
    loan.read(result * loan.result_bytes(),
              std::span(spectra_).subspan(held_ * loan.result_bytes(), loan.result_bytes()));
    if (loan.weight_bytes() > 0) note_missing(loan, result);
    if (++held_ < target_.spectra) continue;
    held_ = 0;
    for (Count antenna = 0; antenna < antennas_; ++antenna) {
      for (Count address = 0; address < std::ssize(target_.addresses); ++address) {
        if (!is_missing_[antenna * target_.addresses.size() + address]) send_heap(antenna, address);
      }
    }
  }
}

// A heap has no room for weights, so one that would lack a value is not sent.
void HeapPacker::note_missing(Loan& loan, Count result) {
  description_.of_weights().with_stored_type([&](auto type) {
    std::vector<decltype(type)> weights(loan.weight_bytes() / sizeof(type));
    loan.read(loan.weights_offset() + result * loan.weight_bytes(),
              std::as_writable_bytes(std::span(weights)));
    for (Count value = 0; value < std::ssize(weights) / 2; ++value) {
      if (weights[2 * value] < 1)
        is_missing_[value / bins_ / polarisations_ * target_.addresses.size() +
                    value % bins_ / heap_bins_] = true;
    }
  });
}

void HeapPacker::send_heap(Count antenna, Count address) {
  const Count rows = target_.spectra * polarisations_;
  for (Count row = 0; row < rows; ++row) {
    const Count channel = antenna * polarisations_ + row % polarisations_;
    const std::byte* values =
        &spectra_[2 * ((row / polarisations_ * description_.channels + channel) * bins_ +
                       address * heap_bins_)];
    for (Count bin = 0; bin < heap_bins_; ++bin)
      std::memcpy(&heap_[2 * (bin * rows + row)], values + 2 * bin, 2);
  }
  const ItemIds& ids = target_.ids;
  const std::vector<Item> items{{ids.timestamp, first_ * description_.samples_per_result.value()},
                                {ids.source, target_.first_antenna + antenna},
                                {ids.first_bin, address * heap_bins_},
                                {ids.data, 0, false}};
  const Count number = next_heap_number();
  for (Count first = 0; first < std::ssize(heap_); first += target_.packet_bytes) {
    const Count bytes = std::min(target_.packet_bytes, std::ssize(heap_) - first);
    send_(address, packet_head(number, std::ssize(heap_), {first, bytes}, items),
          std::span(heap_).subspan(first, bytes));
  }
}

void HeapPacker::describe() {
  const std::string packet = descriptions(next_heap_number(), target_.ids,
                                          {heap_bins_, target_.spectra, polarisations_, 2});
  for (Count address = 0; address < std::ssize(target_.addresses); ++address)
    send_(address, packet, {});
}

// Its lowest bits tell this sender from the others.
Count HeapPacker::next_heap_number() {
  return (++heaps_sent_ % (Count{1} << 36)) << 12 | target_.first_antenna;
}

}  // namespace spectrad::spead
