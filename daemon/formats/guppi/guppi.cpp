// GUPPI raw: blocks of channelised voltages, each behind a header of cards as FITS has them.
#include <fmt/core.h>

#include <cmath>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/file_format.hpp"
#include "daemon/formats/key_values.hpp"
#include "daemon/formats/sky.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Cards of 80 letters, as in FITS, whose first is always SIMPLE.
bool is_guppi(std::string_view beginning) {
  return bytes_at(beginning, 8, 2) == "= " && bytes_at(beginning, 88, 2) == "= " &&
         is_printable(beginning.substr(0, 160)) && !beginning.starts_with("SIMPLE ");
}

// None if the file ends within the header. `offset` moves to the block's samples.
std::optional<KeyValues> read_cards(const StoredFile& stored, Count& offset) {
  constexpr Count card = 80;
  constexpr Count most_cards = 2560;
  const std::string text =
      stored.text({offset, std::min(card * most_cards, stored.size() - offset)});
  KeyValues cards;
  for (Count first = 0; first + card <= std::ssize(text); first += card) {
    std::string line = text.substr(first, card);
    if (!is_printable(line))
      throw Refusal(fmt::format("it has no header of GUPPI raw at byte {}", offset));
    if (line.starts_with("END ")) {
      offset += round_up(first + card, cards.number("DIRECTIO").value_or(0) != 0 ? 512 : 1);
      return cards;
    }
    const auto trimmed = [&line](std::size_t from, std::size_t length) {
      std::string part = line.substr(from, length);
      part.erase(part.find_last_not_of("' ") + 1);
      return part.erase(0, part.find_first_not_of("' "));
    };
    cards.add(trimmed(0, 8), trimmed(9, card));
  }
  if (std::ssize(text) == card * most_cards) throw Refusal("its header has no END");
  return std::nullopt;
}

struct BlockShape {
  explicit BlockShape(const KeyValues& cards)
      : bytes(cards.whole("BLOCSIZE", {}, 1, 4 * GiB)),
        bands(cards.whole("OBSNCHAN", {}, 1, limits::channels / 2)),
        antennas(cards.whole("NANTS", 1, 1, bands)),
        polarisations(cards.whole("NPOL", {}, 1, 4) == 1 ? 1 : 2),
        overlap(cards.whole("OVERLAP", 0, 0, bytes)),
        is_by_time(lower_case(cards.text("PKTFMT")) == "simple") {
    const Count bits = cards.whole("NBITS", 8, 1, 64);
    if (bits != 4 && bits != 8 && bits != 16)
      throw Refusal(
          fmt::format("its samples have {} bits, and GUPPI raw of 4, 8 and 16 can be read", bits));
    layout = {{find_integer(bits, true).value(), true, bits == 4}, bands * polarisations};
    samples = layout.samples_in(bytes);
    if (layout.bytes_of(samples) != bytes || samples <= overlap || bands % antennas != 0)
      throw Refusal("its BLOCSIZE, OBSNCHAN, NANTS, NPOL, NBITS and OVERLAP do not fit each other");
  }

  bool operator==(const BlockShape&) const = default;

  Count bytes;
  Count bands;  // Of all the antennas.
  Count antennas;
  Count polarisations;
  Count overlap;
  bool is_by_time;  // Otherwise all of a band's samples come before the next band's.
  SampleLayout layout;
  Count samples = 0;
};

// Blocks that follow each other. Each but the first begins with samples that the one before had.
struct BlockRun {
  std::vector<Count> offsets;
  std::optional<Timestamp> time;
  Count missing_before = 0;
};

class GuppiBlocks final : public DecodedRecording {
 public:
  GuppiBlocks(StoredFile file, const BlockShape& shape, BlockRun run)
      : file_(std::move(file)), shape_(shape), run_(std::move(run)) {}

  std::string name() const override { return file_.name(); }
  std::optional<Count> size() const override {
    return shape_.layout.bytes_of(shape_.overlap +
                                  std::ssize(run_.offsets) * (shape_.samples - shape_.overlap));
  }
  std::optional<Timestamp> time() const override { return run_.time; }
  Count samples_missing_before() const override { return run_.missing_before; }

 private:
  std::span<const std::byte> decode() override try {
    if (block_ == run_.offsets.size()) return batch_ = std::vector<std::byte>();
    const Count row = shape_.layout.bytes_of(1);
    const Count count = std::min(std::max<Count>(1024, 4 * MiB / row), shape_.samples - done_);
    batch_.resize(count * row);
    shape_.is_by_time ? file_.read(run_.offsets[block_] + done_ * row, batch_) : interleave(count);
    if ((done_ += count) == shape_.samples)
      std::tie(block_, done_) = std::pair(block_ + 1, shape_.overlap);
    return batch_;
  } catch (const Refusal& refusal) {
    throw DecodingError(refusal.what());
  }

  void interleave(Count count) {
    const Count width = shape_.layout.bytes_of(1) / shape_.bands;
    std::vector<std::byte> band_samples(count * width);
    for (Count band = 0; band < shape_.bands; ++band) {
      file_.read(run_.offsets[block_] + (band * shape_.samples + done_) * width, band_samples);
      for (Count sample = 0; sample < count; ++sample) {
        std::byte* place = &batch_[(sample * shape_.bands + band) * width];
        // Nearly all files have 4 bytes here, and a copy of a known size is far quicker.
        width == 4 ? std::memcpy(place, &band_samples[sample * 4], 4)
                   : std::memcpy(place, &band_samples[sample * width], width);
      }
    }
  }

  void restart() override { block_ = done_ = 0; }

  const StoredFile file_;
  const BlockShape shape_;
  const BlockRun run_;
  std::size_t block_ = 0;
  Count done_ = 0;  // Of its samples.
  std::vector<std::byte> batch_;
};

// The block's first sample in the scan. Some back ends count samples, and others packets.
std::optional<Count> place_in_scan(const KeyValues& cards, const BlockShape& shape) {
  if (!cards.number("PKTIDX")) return std::nullopt;
  const auto index = static_cast<long double>(cards.whole("PKTIDX", {}, 0, Count{1} << 53));
  const Count per_block = cards.whole("PIPERBLK", 0, 0, Count{1} << 40);
  const Count packet_bytes = cards.whole("PKTSIZE", 0, 0, MiB);
  if (per_block == 0 && packet_bytes == 0) return std::nullopt;
  const long double place = per_block > 0 ? index * (shape.samples - shape.overlap) / per_block
                                          : index * packet_bytes / shape.layout.bytes_of(1);
  if (place > 0x1p60L) throw Refusal("its PKTIDX is too large");
  return std::llround(place);
}

void describe_scan(const KeyValues& cards, const BlockShape& shape, SampleFile& file) {
  file.describe(shape.layout);
  if (const double step = cards.number("TBIN").value_or(0); step > 0)
    file.describe("sample_rate", 1 / step);
  const Count subbands = shape.bands / shape.antennas;
  const double width = 1e6 * cards.number("OBSBW").value_or(0) / static_cast<double>(subbands);
  if (width < 0) file.keys["sideband"] = "lower";
  if (const std::optional<double> centre = cards.number("OBSFREQ"); centre && width != 0) {
    file.describe_subbands(
        fmt::format("[{}subband: {}, polarization: {}]",
                    shape.antennas > 1 ? fmt::format("antenna: {}, ", shape.antennas) : "",
                    subbands, shape.polarisations),
        1e6 * *centre, width);
    if (file.rate && std::abs(std::abs(width) / *file.rate - 1) > 1e-3)
      file.warnings.emplace_back("by its OBSBW and its TBIN, its subbands lie apart or overlap");
  }
  const std::optional<double> hours = sexagesimal(cards.text("RA_STR"));
  file.observation = {cards.text("SRC_NAME"), hours ? std::optional(15 * *hours) : std::nullopt,
                      sexagesimal(cards.text("DEC_STR")), cards.text("TELESCOP")};
}

SampleFile open_guppi(const StoredFile& stored, const FileOptions& options) {
  Count offset = 0;
  const std::optional<KeyValues> first = read_cards(stored, offset);
  if (!first) throw Refusal("its header is cut short");
  const BlockShape shape(*first);
  SampleFile file{.keys = {{"counts", "true"}}};
  describe_scan(*first, shape, file);
  const std::optional<double> rate = options.sample_rate ? options.sample_rate : file.rate;
  const std::optional<Timestamp> start =
      time_of_mjd(first->number("STT_IMJD").value_or(0),
                  first->number("STT_SMJD").value_or(0) + first->number("STT_OFFS").value_or(0));

  std::vector<BlockRun> runs;
  Count due = 0;   // The next block's place.
  Count used = 0;  // Bytes.
  for (std::optional<KeyValues> cards = first; cards && offset + shape.bytes <= stored.size();
       cards = read_cards(stored, offset)) {
    const Count place = place_in_scan(*cards, shape).value_or(due);
    if (BlockShape(*cards) != shape || cards->text("OBSFREQ") != first->text("OBSFREQ") ||
        (place != due && place < due + shape.overlap && !runs.empty()))
      throw Refusal(
          fmt::format("its block at byte {} has another layout or frequency than the first, or a "
                      "PKTIDX that goes back",
                      used));
    if (runs.empty() || place != due)
      runs.push_back({{},
                      start && rate ? start->after(place, *rate) : std::nullopt,
                      runs.empty() ? 0 : place - due - shape.overlap});
    runs.back().offsets.push_back(offset);
    due = place + shape.samples - shape.overlap;
    used = offset = std::min(
        stored.size(),
        offset + round_up(shape.bytes, cards->number("DIRECTIO").value_or(0) != 0 ? 512 : 1));
  }
  if (runs.empty()) throw Refusal("its first block is cut short");
  if (used < stored.size())
    file.warnings.push_back(fmt::format("its last {} are not a whole block, and go unused",
                                        plural(stored.size() - used, "byte")));
  file.start = {.time = runs.front().time};
  for (BlockRun& run : runs)
    file.segments.push_back(std::make_shared<GuppiBlocks>(stored, shape, std::move(run)));
  return file;
}

}  // namespace

FileFormat guppi_format() {
  return {{{"GUPPI raw", "", is_guppi, open_guppi}}};
}

}  // namespace spectrad
