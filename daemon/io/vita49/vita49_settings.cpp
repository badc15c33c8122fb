#include "daemon/io/vita49/vita49_settings.hpp"

#include "config/input_settings.hpp"
#include "daemon/io/vita49/vita49_input.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr SampleFormat widened_format{Scalar::i16, true, true};

void warn_of_byte_order(const InputConfig& input, std::vector<std::string>& warnings) {
  const SampleFormat& format = input.signal.layout.format;
  if (format.scalar_bits() != 8 && !format.big_endian)
    warnings.push_back(input.place + ": VITA 49 is big-endian, but the format is " +
                       format.full_name());
}

InputConfig read_vita49(InputReader& reader) {
  InputConfig input = reader.read_shared_keys(widened_format);
  const InputSignal& signal = input.signal;
  const Options keys = reader.keys();
  const bool has_format = keys.find("format") != nullptr;
  if (signal.layout.planar > 1)
    keys.require("planar").refuse("channels in VITA 49 packets are interleaved");
  if (signal.counts && !has_format)
    keys.require("counts").refuse("counts needs the format too, for vita49");
  const auto source = std::make_shared<Vita49Source>();
  source->packets = PacketSettings::read(keys, "vita49");
  source->stream_id = keys.read("stream_id", as_identifier, 32);
  source->has_format = has_format;
  source->trusts_time = keys.flag("timestamps");
  if (!source->trusts_time && source->packets.readers() > 1)
    keys.require("timestamps")
        .refuse(
            "packets from several addresses or threads need their timestamps to be put in order");
  input.source = source;
  input.sender_tunes = {keys.find("sample_rate") == nullptr,
                        keys.find("center_frequency") == nullptr, keys.find("sideband") == nullptr,
                        !has_format};
  if (keys.find("when_full") == nullptr)
    input.drop_when_full = true;  // UDP cannot make a sender wait.
  warn_of_byte_order(input, reader.warnings);
  return input;
}

}  // namespace

std::unique_ptr<Input> Vita49Source::open(const InputContext& context) const {
  return take_from_vita49(context);
}

Kinds vita49_transport() {
  OptionTable options = packet_options(
      "vita49", "The address at which VITA 49 or DIFI packets arrive over UDP, or several.");
  const OptionTable own{
      {"stream_id", value_type::integer(0, 0xffffffff), "",
       "Takes only the packets of this stream, and not those of the first that is heard."},
      {"timestamps", value_type::flag(), "true",
       "Uses the packets' timestamps to date the samples and to measure losses."},
      hole_timeout_option(),
      allow_option()};
  options.insert(options.end(), own.begin(), own.end());
  return {.inputs = {{options, read_vita49}}};
}

}  // namespace spectrad
