// The two layouts of heaps that the input `spead` reads, which are MeerKAT's.
#pragma once

#include "daemon/formats/spead/packet.hpp"
#include "daemon/io/set_input.hpp"

namespace spectrad::spead {

struct HeapLayout {
  // A digitiser's heap has the samples of one channel. A channelised one has some bins of one
  // antenna, by bin, spectrum and polarisation.
  bool is_channelised = false;
  ItemIds ids;
  Count samples = 1;         // Or spectra.
  Count timestamp_step = 1;  // From one of those to the next.
  Count polarisations = 1;
  Count first_bin = 0;            // That the input takes.
  std::vector<Count> source_ids;  // Empty if they count from 0.
  std::optional<Timestamp> sync_time;

  bool operator==(const HeapLayout&) const = default;
};

// The size of the last axis if that is named polarization, and else 1.
Count polarisations_in(const std::vector<Axis>& channel_axes);

std::unique_ptr<SetFormat> read_heaps(const HeapLayout& heaps, const InputSignal& signal);

}  // namespace spectrad::spead
