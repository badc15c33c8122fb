#include "daemon/io/set_writer.hpp"

#include <fmt/format.h>

#include "pipeline/base/parallel.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

void SetWriter::write(const SetFormat& format,
                      const std::function<std::optional<PacketSet>()>& next,
                      const std::stop_token& quit) {
  shape_ = format.shape();
  const Instant now = Clock::now();
  while (std::optional<PacketSet> set = next()) {
    std::vector<Count> lacking = set->lacking_sources(shape_);
    const bool is_usable =
        lacking.empty() || (signal_.flags_missing && std::ssize(lacking) < shape_.sources);
    const bool is_aligned = set->position % align_ == 0;
    if (!is_usable || set->position != due || std::ssize(run_) * shape_.bytes() > 8 * MiB)
      store_run(format, quit);
    // A stream that is joined in its middle begins with parts of sets, and that is no loss.
    if (!due && is_usable) last_lacking_.clear();
    for (const Count source : lacking) last_lacking_[source] = now;
    if (!due && !(is_usable && is_aligned)) continue;
    move_to(set->position);
    if (!is_usable) {
      intake_.discard(shape_.samples, set->bytes, GapCause::sender, "packets are missing");
    } else if (!is_aligned && run_.empty() && !intake_.ring().current_segment()) {
      intake_.discard(shape_.samples, set->bytes, GapCause::failed,
                      "a segment has to begin at a multiple of align");
    } else {
      run_.push_back({std::move(*set), std::move(lacking)});
    }
  }
  store_run(format, quit);
}

// A sender whose count goes back, or jumps by more than a day, has started anew.
void SetWriter::move_to(Count position) {
  const Count lost = position - due.value_or(position);
  due = position + shape_.samples;
  if (lost >= 0 && static_cast<double>(lost) < 86400 * signal_.sample_rate)
    return intake_.skip(lost);
  restarts_(
      "{}: the sender's count has started anew, which begins a segment; its times are right only "
      "if the time that it counts from is still the same",
      intake_.stream());
  intake_.end();
}

void SetWriter::store_run(const SetFormat& format, const std::stop_token& quit) {
  if (run_.empty()) return;
  intake_.date(format.time_of(run_.front().set.position));
  const Count channels = signal_.layout.channels / shape_.sources;
  for (SampleIndex first = intake_.ring().next_sample(); const Held& held : run_) {
    for (const Count source : held.lacking)
      intake_.ring().flag_channels({{first, shape_.samples}, {source * channels, channels}});
    first += shape_.samples;
  }
  intake_.store(arrange_run(format), quit);
  run_.clear();
}

std::vector<std::span<const std::byte>> SetWriter::arrange_run(const SetFormat& format) {
  const bool are_whole =
      std::ranges::all_of(run_, [](const Held& held) { return held.lacking.empty(); });
  if (format.is_in_ring_order() && are_whole) {
    std::vector<std::span<const std::byte>> pieces;
    for (const Held& held : run_) {
      for (const auto& [offset, fragment] : held.set.fragments) pieces.push_back(fragment.payload);
    }
    return pieces;
  }
  scratch_.assign(run_.size() * shape_.bytes(), {});
  in_parallel(std::ssize(run_), [&](Count index) {
    std::byte* set = &scratch_[index * shape_.bytes()];
    std::vector<std::byte> shares(format.is_in_ring_order() ? 0 : shape_.bytes());
    for (const auto& [offset, fragment] : run_[index].set.fragments)
      std::ranges::copy(fragment.payload, (shares.empty() ? set : shares.data()) + offset);
    for (Count source = 0; !shares.empty() && source < shape_.sources; ++source) {
      format.arrange(source,
                     std::span(shares).subspan(source * shape_.source_bytes, shape_.source_bytes),
                     set);
    }
  });
  return {scratch_};
}

std::string SetWriter::problem() {
  constexpr std::size_t most_named = 8;
  const Instant forgotten = Clock::now() - std::chrono::seconds(15);
  std::erase_if(last_lacking_, [&](const auto& entry) { return entry.second < forgotten; });
  if (last_lacking_.empty()) return {};
  std::vector<std::string> names;
  for (const auto& [source, last] : last_lacking_) {
    if (names.size() == most_named) break;
    names.push_back(name_of_source(source));
  }
  if (last_lacking_.size() > most_named)
    names.push_back(fmt::format("{} more", last_lacking_.size() - most_named));
  return fmt::format("packets are missing from {}", fmt::join(names, "; "));
}

std::string SetWriter::name_of_source(Count source) const {
  const Count channels = signal_.layout.channels / shape_.sources;
  const Count first = source * channels;
  if (!signal_.channel_names.empty()) return printable(signal_.channel_names[first]);
  std::vector<std::string> places;
  for (Count stride = signal_.layout.channels; const Axis& axis : signal_.channel_axes) {
    if (stride <= channels && !places.empty()) break;
    stride /= axis.size;
    places.push_back(fmt::format("{} {}", axis.name, first / stride % axis.size));
  }
  return places.empty() ? fmt::format("channel {}", first)
                        : fmt::to_string(fmt::join(places, ", "));
}

}  // namespace spectrad
