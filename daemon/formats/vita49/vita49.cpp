// The packets go through the same `Flow` as those from a network, so both have the same order, gaps
// and tuning.
#include "daemon/formats/vita49/vita49.hpp"

#include <fmt/core.h>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/vita49/flow.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Packets end to end, each with its length, and with a counter that goes up by one.
bool is_vita49(std::string_view beginning) {
  Count counted = 0;
  std::array<std::optional<std::uint32_t>, 6> last;  // Header, by type of packet.
  for (std::size_t place = 0; place + 8 <= beginning.size();) {
    const std::uint32_t header = word_at(beginning, place, true);
    const std::uint32_t type = header >> 28;
    if (type >= last.size() || (header & 0xffff) < 4) return false;
    const std::optional<std::uint32_t> before = std::exchange(last.at(type), header);
    const bool has_stream_id = type != 0 && type != 2;
    if (before && has_stream_id && (*before ^ header) >> 20 == 0 &&
        (((header >> 16) - (*before >> 16)) & 15) == 1 && (*before & 0xffff) == (header & 0xffff) &&
        word_at(beginning, place + 4) == word_at(beginning, 4)) {
      ++counted;
    }
    place += 4 * std::size_t{header & 0xffff};
  }
  return counted >= 2;
}

// Packets that follow each other without a break.
struct PacketRun {
  std::vector<Range> payloads;  // Their offsets in the file, and their counts of numbers.
  std::optional<Timestamp> time;
  Count missing_before = 0;
};

// What one stream has sent with one tuning. The user chooses among them by the key `capture`.
struct Vita49Capture {
  std::uint32_t stream_id = 0;
  std::optional<std::uint64_t> format_field;
  std::optional<double> sample_rate;
  vita49::Band band;
  std::vector<PacketRun> runs;
  Count lost = 0;  // Samples, since the last that were taken.
  bool is_broken = true;
  bool had_loss = true;

  auto terms() const { return std::tie(stream_id, format_field, sample_rate, band); }
};

// Integers of other sizes than 8, 16 and 32 bits are widened, since a packet may end inside a byte.
class PacketPayloads final : public DecodedRecording {
 public:
  PacketPayloads(StoredFile file, PacketRun run, int bits)
      : file_(std::move(file)), run_(std::move(run)), bits_(bits) {}

  static int read_bits(int bits) { return bits % 8 == 0 ? bits : 16; }

  std::string name() const override { return file_.name(); }
  std::optional<Timestamp> time() const override { return run_.time; }
  Count samples_missing_before() const override { return run_.missing_before; }

  std::optional<Count> size() const override {
    Count numbers = 0;
    for (const Range& payload : run_.payloads) numbers += payload.count;
    return numbers * read_bits(bits_) / 8;
  }

 private:
  std::span<const std::byte> decode() override try {
    if (next_ == run_.payloads.size()) return {};
    const Range payload = run_.payloads[next_++];
    stored_.resize(divide_up(payload.count * bits_, 8));
    file_.read(payload.first, stored_);
    if (read_bits(bits_) == bits_) return stored_;
    vita49::widen(stored_, bits_, payload.count, wide_);
    return wide_;
  } catch (const Refusal& refusal) {
    throw DecodingError(refusal.what());
  }

  void restart() override { next_ = 0; }

  const StoredFile file_;
  const PacketRun run_;
  const int bits_;
  std::size_t next_ = 0;
  std::vector<std::byte> stored_;
  std::vector<std::byte> wide_;
};

class Vita49Scan {
 public:
  Vita49Scan(const FileOptions& options, SampleFile& file) : options_(options), file_(file) {}

  void add(vita49::Packet&& packet) {
    using Kind = vita49::Packet::Kind;
    if (packet.kind != Kind::data && packet.kind != Kind::context) return;
    const std::uint32_t id = packet.stream_id;
    vita49::Flow& flow = flows_.try_emplace(id, id, vita49::Flow::Rules{}).first->second;
    if (flows_.size() > most_captures) throw Refusal("it has too many stream ids to be VITA 49");
    flow.add(std::move(packet));
    // Context packets may come long after the first samples.
    if (flow.context().format_field || flow.is_overfull()) drain(flow, vita49::Outlook::stragglers);
  }

  std::vector<Vita49Capture> finish() {
    for (auto& [id, flow] : flows_) drain(flow, vita49::Outlook::nothing);
    if (passed_over_ > 0)
      file_.warnings.push_back(fmt::format("passed over {} that came twice or too late",
                                           plural(passed_over_, "packet")));
    std::erase_if(captures_, [](const Vita49Capture& one) { return one.runs.empty(); });
    return std::move(captures_);
  }

  vita49::PayloadFormat format_of(std::optional<std::uint64_t> field) const {
    if (field) return vita49::PayloadFormat::read(*field);
    if (!options_.format) throw Refusal("no context packet tells its format; give format");
    return {static_cast<int>(options_.format->scalar_bits()), options_.format->complex,
            options_.format->floating()};
  }

 private:
  static constexpr std::size_t most_captures = 256;

  void drain(vita49::Flow& flow, vita49::Outlook outlook) {
    while (const std::optional<vita49::Joint> joint = flow.next(outlook)) {
      if (joint->kind != vita49::Joint::Kind::repeat) {
        take(flow, *joint);
        continue;
      }
      flow.pass_over();
      ++passed_over_;
    }
  }

  Vita49Capture& capture_for(const vita49::Flow& flow, bool is_complex) {
    const vita49::Context& context = flow.context();
    const double rate = context.sample_rate.value_or(options_.sample_rate.value_or(1));
    const Vita49Capture now{flow.stream_id(), context.format_field, context.sample_rate,
                            flow.band(is_complex, rate)};
    const std::size_t index =
        std::ranges::find(captures_, now.terms(), &Vita49Capture::terms) - captures_.begin();
    if (index == most_captures)
      throw Refusal(fmt::format("it has more than {} tunings", most_captures));
    if (index == captures_.size()) captures_.push_back(now);
    if (std::exchange(latest_[flow.stream_id()], index) != index) captures_[index].is_broken = true;
    return captures_[index];
  }

  void take(vita49::Flow& flow, const vita49::Joint& joint) {
    const vita49::PayloadFormat format = format_of(flow.context().format_field);
    const Count numbers = (format.complex ? 2 : 1) * options_.channels.value_or(1);
    const Count samples = flow.front().payload_bits / format.bits / numbers;
    Vita49Capture& capture = capture_for(flow, format.complex);
    // As for the input `vita49`, a loss that the sender tells of may lie anywhere in the packet.
    const bool has_loss = flow.front().indicators.sample_loss;
    const bool stands_alone = !std::exchange(capture.had_loss, has_loss) && has_loss &&
                              joint.kind != vita49::Joint::Kind::loss;
    capture.lost += joint.lost_samples;
    capture.is_broken |=
        joint.kind != vita49::Joint::Kind::seamless || flow.follows_loss() || stands_alone;
    const double rate = capture.sample_rate.value_or(options_.sample_rate.value_or(0));
    const vita49::Packet packet = flow.take(samples, rate);
    if (flow.doubts_time())
      throw Refusal("its timestamps do not fit its sample_rate, format and channels");
    if (!packet.is_valid) capture.lost += samples;
    if (!packet.is_valid || samples == 0) return;
    if (capture.is_broken || capture.lost > 0) {
      capture.runs.push_back({.time = rate > 0 ? packet.stamp.utc(rate) : std::nullopt,
                              .missing_before = std::exchange(capture.lost, 0)});
    }
    capture.runs.back().payloads.push_back(
        {packet.file_offset + packet.payload_offset, samples * numbers});
    capture.is_broken = stands_alone;
  }

  const FileOptions& options_;
  SampleFile& file_;
  std::map<std::uint32_t, vita49::Flow> flows_;
  std::map<std::uint32_t, std::size_t> latest_;  // Each stream's capture.
  std::vector<Vita49Capture> captures_;
  Count passed_over_ = 0;
};

Vita49Capture chosen_capture(std::vector<Vita49Capture> captures, std::optional<Count> choice) {
  if (captures.empty()) throw Refusal("it has no valid data packet of VITA 49");
  if (choice ? *choice < std::ssize(captures) : captures.size() == 1)
    return std::move(captures[choice.value_or(0)]);
  std::string list;
  for (std::size_t index = 0; index < std::min<std::size_t>(captures.size(), 8); ++index) {
    const Vita49Capture& one = captures[index];
    list += fmt::format("; {} is stream {:#x} at {} Hz and {} S/s", index, one.stream_id,
                        one.band.frequency.value_or(0), one.sample_rate.value_or(0));
  }
  throw Refusal(fmt::format("it has {} of a stream or tuning, and capture has to choose one{}",
                            plural(std::ssize(captures), "capture"), list));
}

SampleFormat format_as_read(const vita49::PayloadFormat& format) {
  const int bits = PacketPayloads::read_bits(format.bits);
  const std::optional<SampleFormat> named =
      find_sample_format(fmt::format("{}{}{}{}", format.complex ? 'c' : 'r',
                                     format.floating ? 'f' : 'i', bits, bits > 8 ? "_be" : ""));
  if (!format.is_plain || !named || format.bits < 4 || format.bits > bits)
    throw Refusal("its numbers are not signed, of 4 to 16 or of 32 bits, and packed end to end");
  return *named;
}

SampleFile open_vita49(const StoredFile& stored, const FileOptions& options) {
  SampleFile file{.has_captures = true};
  Vita49Scan scan(options, file);
  Count offset = 0;
  while (offset + 4 <= stored.size()) {
    const Count size = 4 * Count{stored.number<std::uint16_t>(offset + 2, true)};
    if (size > stored.size() - offset) break;
    const auto bytes = std::make_shared<const std::string>(stored.text({offset, size}));
    std::span<const std::byte> rest = std::as_bytes(std::span(*bytes));
    std::optional<vita49::Packet> packet = vita49::take_packet(rest);
    if (!packet) throw Refusal(fmt::format("it has no packet of VITA 49 at byte {}", offset));
    packet->memory = bytes;
    packet->file_offset = std::exchange(offset, offset + size);
    scan.add(std::move(*packet));
  }
  if (offset < stored.size())
    file.warnings.push_back(fmt::format("its last {} are not a whole packet, and go unused",
                                        plural(stored.size() - offset, "byte")));
  Vita49Capture capture = chosen_capture(scan.finish(), options.capture);
  const vita49::PayloadFormat format = scan.format_of(capture.format_field);
  if (format.is_paired && format.bits == 16 && !options.format) {
    throw Refusal(
        "its packets look like gr-difi's, whose byte order is its host's; give format: ci16_le for "
        "that, or ci16_be for the standard's");
  }
  const SampleFormat as_read = format_as_read(format);
  if (options.format && options.format->scalar_bits() != as_read.scalar_bits())
    throw Refusal(
        fmt::format("its samples are read as {}; leave out format, or give that", as_read.name()));
  file.describe({options.format.value_or(as_read), options.channels.value_or(1)});
  if (capture.sample_rate) file.describe("sample_rate", *capture.sample_rate);
  if (capture.band.frequency) file.describe("center_frequency", *capture.band.frequency);
  if (capture.band.is_lower_sideband) file.keys["sideband"] = "lower";
  for (PacketRun& run : capture.runs)
    file.segments.push_back(std::make_shared<PacketPayloads>(stored, std::move(run), format.bits));
  return file;
}

}  // namespace

FileKind vita49_kind() {
  return {"VITA 49 packets", ".vita49 .vrt", is_vita49, open_vita49, {}, true};
}

FileFormat vita49_format() {
  return {{vita49_kind()}};
}

}  // namespace spectrad
