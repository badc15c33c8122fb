// An input of UDP packets whose headers alone say where their samples belong, as those of a
// telescope's antennas do. A packet format supplies a `SetFormat`, and this does the rest: order,
// losses of single sources, silences, reloads and health.
#pragma once

#include <variant>

#include "config/input_settings.hpp"
#include "daemon/io/packet_sets.hpp"
#include "daemon/io/packet_settings.hpp"

namespace spectrad {

// Why a datagram gives no samples. The words follow "passed over".
struct Unplaced {
  enum class Kind {
    expected,  // Such as a stream's description. Nothing is said of it.
    foreign,   // It is not the stream's.
    unfit      // It seems to be, but does not fit the configuration. That degrades health.
  };

  Kind kind = Kind::expected;
  std::string what;
};

using Placing = std::variant<Fragment, Unplaced>;

// Follows one sender. After a silence, a new one is made.
class SetFormat {
 public:
  virtual ~SetFormat() = default;

  virtual Placing place(std::span<const std::byte> datagram) = 0;

  // These are called only once a datagram has been placed, and must not change from then on.
  virtual SetShape shape() const = 0;
  virtual std::optional<Timestamp> time_of(Count position) const = 0;
  virtual bool is_in_ring_order() const = 0;  // The sources' shares only have to be put end to end.

  // Otherwise this puts one share into a set that began as zeros. Any thread may call it.
  virtual void arrange(Count source, std::span<const std::byte> share, std::byte* set) const = 0;
};

// The settings that all such inputs have.
struct SetSettings {
  PacketSettings packets;
  Count align = 1;  // Segments begin only at positions that are multiples of it.

  // Reads the shared keys too, with the defaults that telescopes' packets have.
  InputConfig read(InputReader& reader, std::optional<SampleFormat> usual_format);
  bool operator==(const SetSettings&) const = default;
};

OptionTable set_options(std::string_view key, std::string_view help);

// The numbers that a sender's headers have for its sources, in the order of the channels.
std::vector<Count> as_source_ids(const Setting& setting);

std::unique_ptr<Input> take_sets(const InputContext& context, const SetSettings& settings,
                                 std::function<std::unique_ptr<SetFormat>()> make_format);

}  // namespace spectrad
