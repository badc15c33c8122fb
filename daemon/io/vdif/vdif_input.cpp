// The input `vdif`: one frame in each datagram. Its threads are the sources.
#include <fmt/core.h>

#include <cmath>

#include "daemon/formats/vdif/header.hpp"
#include "daemon/io/set_input.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

class VdifPackets final : public SetFormat {
 public:
  VdifPackets(InputSignal signal, std::vector<Count> threads)
      : signal_(std::move(signal)), threads_(std::move(threads)) {}

  Placing place(std::span<const std::byte> datagram) override try {
    VdifHeader header = header_of(datagram);
    if (header.frame_bytes != std::ssize(datagram) || header.frame_bytes <= header.header_bytes)
      return Unplaced{Unplaced::Kind::foreign, "a datagram that is no VDIF frame"};
    if (header.is_invalid) return Unplaced{};
    const Count source = threads_.empty()
                             ? header.thread
                             : std::ranges::find(threads_, header.thread) - threads_.begin();
    if (!threads_.empty() && source == std::ssize(threads_))
      return Unplaced{Unplaced::Kind::foreign, fmt::format("a frame of thread {}", header.thread)};
    if (!first_) adopt(header);
    if (source >= shape_.sources)
      throw Refusal(fmt::format("it is of thread {}; give more channels, or source_ids", source));
    if (stations_.try_emplace(source, header.station).first->second != header.station)
      throw Refusal("its thread has come from another station");
    header.station = first_->station;
    if (!header.has_layout_of(*first_)) throw Refusal("its layout or epoch is not the first's");
    if (header.number >= per_second_)
      throw Refusal("its second has more frames than sample_rate allows");
    return Fragment{(header.seconds * per_second_ + header.number) * shape_.samples,
                    source * shape_.frame_bytes(), datagram.subspan(header.header_bytes)};
  } catch (const Refusal& refusal) {
    return Unplaced{Unplaced::Kind::unfit, std::string("a VDIF frame, since ") + refusal.what()};
  }

  SetShape shape() const override { return {shape_.samples, shape_.sources, shape_.frame_bytes()}; }

  std::optional<Timestamp> time_of(Count position) const override {
    VdifHeader header = first_.value();
    header.seconds = position / (per_second_ * shape_.samples);
    return header.second().after(position % (per_second_ * shape_.samples), signal_.sample_rate);
  }

  bool is_in_ring_order() const override {
    return shape_.sources == 1 || signal_.layout.planar > 1;
  }

  void arrange(Count source, std::span<const std::byte> share, std::byte* set) const override {
    shape_.interleave(source, share, set);
  }

 private:
  static VdifHeader header_of(std::span<const std::byte> bytes) {
    return VdifHeader({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  void adopt(const VdifHeader& header) {
    FrameShape shape = header.shape();
    const SampleLayout& layout = signal_.layout;
    shape.sources = threads_.empty() ? layout.channels / header.channels : std::ssize(threads_);
    if (shape.layout.format.name() != layout.format.name() ||
        shape.sources * header.channels != layout.channels) {
      throw Refusal(fmt::format("it has {} of {}, which does not fit format and channels",
                                plural(header.channels, "channel"), shape.layout.format.name()));
    }
    if (layout.planar > 1 && layout.planar != shape.set_layout().planar)
      throw Refusal(fmt::format("it needs planar: {}", shape.set_layout().planar));
    if (std::abs(header.sample_rate.value_or(signal_.sample_rate) - signal_.sample_rate) > 1e-3)
      throw Refusal(fmt::format("its sample_rate is {}", *header.sample_rate));
    per_second_ = frames_in_a_second(signal_.sample_rate, shape);
    shape_ = shape;
    first_ = header;
  }

  const InputSignal signal_;
  const std::vector<Count> threads_;
  std::optional<VdifHeader> first_;
  FrameShape shape_;
  Count per_second_ = 1;
  std::map<Count, Count> stations_;  // By source.
};

struct VdifSource final : Comparable<VdifSource, InputSource> {
  SetSettings sets;
  std::vector<Count> threads;  // Empty if they count from 0.

  std::unique_ptr<Input> open(const InputContext& context) const override {
    return take_sets(context, sets, [signal = context.config.signal, ids = threads] {
      return std::make_unique<VdifPackets>(signal, ids);
    });
  }
  std::string terms() const override { return "vdif"; }
  bool continues(const InputSource& before) const override {
    return sets.packets.addresses == before.as<VdifSource>().sets.packets.addresses;
  }
  std::vector<ListeningAddress> listens_on() const override { return sets.packets.listens_on(); }
  bool operator==(const VdifSource&) const = default;
};

InputConfig read_vdif(InputReader& reader) {
  const auto source = std::make_shared<VdifSource>();
  InputConfig input = source->sets.read(reader, std::nullopt);
  const Options keys = reader.keys();
  InputSignal& signal = input.signal;
  SampleFormat& format = signal.layout.format;
  const Count bits = format.scalar_bits();
  if (bits > 8 || format.scalar != find_integer(bits, false))
    keys.require("format").expected(
        "unsigned and of 1, 2, 4 or 8 bits for VDIF, such as ru2 or cu4");
  // A second of 30 bits has to fit a position.
  if (signal.sample_rate > 0x1p33) keys.require("sample_rate").expected("at most 8.5e9 for VDIF");
  if (keys.find("bit_order") == nullptr) format.big_endian = false;
  if (signal.levels.empty()) signal.levels = vdif_levels(bits);
  source->threads = keys.read("source_ids", as_source_ids).value_or(source->threads);
  input.source = source;
  return input;
}

}  // namespace

Kinds vdif_transport() {
  return {.inputs = {
              {set_options("vdif", "The address at which VDIF frames arrive over UDP, or several."),
               read_vdif}}};
}

}  // namespace spectrad
