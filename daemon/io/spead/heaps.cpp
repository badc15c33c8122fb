#include "daemon/io/spead/heaps.hpp"

#include <fmt/core.h>

#include <cstring>

namespace spectrad::spead {
namespace {

class Heaps final : public SetFormat {
 public:
  Heaps(HeapLayout heaps, const InputSignal& signal)
      : heaps_(std::move(heaps)),
        layout_(signal.layout),
        sample_rate_(signal.sample_rate),
        bin_bytes_(layout_.format.bytes_of(heaps_.samples * heaps_.polarisations)) {
    for (const Count id : heaps_.source_ids) sources_.emplace(id, sources_.size());
  }

  Placing place(std::span<const std::byte> datagram) override {
    using enum Unplaced::Kind;
    const std::optional<Packet> packet = Packet::parse(datagram);
    if (!packet) return Unplaced{foreign, "a datagram that is no SPEAD packet"};
    const ItemIds& ids = heaps_.ids;
    const std::optional<Range> data = packet->extent(ids.data);
    if (!data && packet->is_about_the_stream()) return Unplaced{};
    const std::optional<Count> timestamp = packet->number(ids.timestamp);
    const std::optional<Count> id = packet->number(ids.source);
    const std::optional<Count> bin = heaps_.is_channelised ? packet->number(ids.first_bin) : 0;
    if (!data || !timestamp || !id || !bin) {
      const Count lacking = !data        ? ids.data
                            : !timestamp ? ids.timestamp
                            : !id        ? ids.source
                                         : ids.first_bin;
      return Unplaced{
          foreign,
          fmt::format("a packet without item {:#x}, which each packet of a heap has to repeat",
                      lacking)};
    }
    const std::optional<Count> source = source_of(*id);
    if (!source) return Unplaced{foreign, fmt::format("a heap of source {}", *id)};
    if (*timestamp % heaps_.timestamp_step != 0)
      return Unplaced{unfit, "a heap whose timestamp is no multiple of timestamp_step"};
    return place_part(*packet, *data, *bin - heaps_.first_bin,
                      {*timestamp / heaps_.timestamp_step, *source * shape().source_bytes});
  }

  SetShape shape() const override {
    return {heaps_.samples, layout_.channels / heaps_.polarisations, layout_.bins * bin_bytes_};
  }

  std::optional<Timestamp> time_of(Count position) const override {
    return heaps_.sync_time ? heaps_.sync_time->after(position, sample_rate_) : std::nullopt;
  }

  bool is_in_ring_order() const override { return !heaps_.is_channelised; }

  // Its values are pairs of bytes. A few bins at a time keep both sides in the cache.
  void arrange(Count source, std::span<const std::byte> share, std::byte* set) const override {
    constexpr Count at_once = 32;
    const Count rows = heaps_.samples * heaps_.polarisations;
    const Count bins = layout_.bins;
    for (Count first = 0; first < bins; first += at_once) {
      const Count end = std::min(bins, first + at_once);
      for (Count row = 0; row < rows; ++row) {
        const Count channel = source * heaps_.polarisations + row % heaps_.polarisations;
        std::byte* spectrum =
            set + 2 * (row / heaps_.polarisations * layout_.channels + channel) * bins;
        for (Count bin = first; bin < end; ++bin)
          std::memcpy(spectrum + 2 * bin, &share[2 * (bin * rows + row)], 2);
      }
    }
  }

 private:
  // A digitiser has its polarisation in the lowest bit of its id, and a serial number above that.
  std::optional<Count> source_of(Count id) {
    if (const auto known = sources_.find(id); known != sources_.end()) return known->second;
    if (!heaps_.source_ids.empty()) return std::nullopt;
    const Count count = shape().sources;
    if (heaps_.is_channelised || count > 2) return id < count ? std::optional(id) : std::nullopt;
    if (!sources_.empty() && (count == 1 || sources_.begin()->first / 2 != id / 2))
      return std::nullopt;
    return sources_[id] = id % count;
  }

  // `share` is that of the packet's source. `bin` counts from the input's first.
  Placing place_part(const Packet& packet, Range data, Count bin, Fragment share) const {
    const bool has_size = data.count >= 0;
    const Count bins = has_size ? data.count / bin_bytes_ : 1;
    if (has_size && (heaps_.is_channelised ? bins * bin_bytes_ : bin_bytes_) != data.count) {
      return Unplaced{
          Unplaced::Kind::unfit,
          fmt::format("a heap of {} bytes, which does not fit heap_samples, format and channels",
                      data.count)};
    }
    if (bin >= layout_.bins || bin + bins <= 0)
      return Unplaced{Unplaced::Kind::foreign,
                      fmt::format("a heap of the bins from {} on", bin + heaps_.first_bin)};
    const Count first = std::max(packet.offset, data.first);
    Count end = packet.offset + std::ssize(packet.payload);
    if (has_size) end = std::min(end, data.end());
    if (bin < 0 || bin + bins > layout_.bins ||
        end - data.first > (layout_.bins - bin) * bin_bytes_) {
      return Unplaced{
          Unplaced::Kind::unfit,
          "a heap that reaches past what first_bin, bins, heap_samples and channels leave for it"};
    }
    if (end <= first) return Unplaced{};
    share.offset += bin * bin_bytes_ + first - data.first;
    share.payload = packet.payload.subspan(first - packet.offset, end - first);
    return share;
  }

  const HeapLayout heaps_;
  const SampleLayout layout_;
  const double sample_rate_;
  const Count bin_bytes_;           // In a heap.
  std::map<Count, Count> sources_;  // By their ids.
};

}  // namespace

Count polarisations_in(const std::vector<Axis>& channel_axes) {
  const bool has_axis = !channel_axes.empty() && channel_axes.back().name == "polarization";
  return has_axis ? channel_axes.back().size : 1;
}

std::unique_ptr<SetFormat> read_heaps(const HeapLayout& heaps, const InputSignal& signal) {
  return std::make_unique<Heaps>(heaps, signal);
}

}  // namespace spectrad::spead
