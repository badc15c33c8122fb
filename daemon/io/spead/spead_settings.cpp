// The keys of the input and the output `spead`.
#include <fmt/core.h>

#include "daemon/io/spead/heaps.hpp"
#include "daemon/io/spead/spead_output.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr Count most_heap_samples = 1 << 20;
constexpr Count most_set_bytes = GiB;
constexpr Count most_antennas = 4096;

struct HeapSource final : Comparable<HeapSource, InputSource> {
  SetSettings sets;
  spead::HeapLayout heaps;

  std::unique_ptr<Input> open(const InputContext& context) const override {
    return take_sets(context, sets, [layout = heaps, signal = context.config.signal] {
      return read_heaps(layout, signal);
    });
  }
  std::string terms() const override { return "spead"; }
  bool continues(const InputSource& before) const override {
    const auto& other = before.as<HeapSource>();
    return sets.packets.addresses == other.sets.packets.addresses && heaps == other.heaps;
  }
  std::vector<ListeningAddress> listens_on() const override { return sets.packets.listens_on(); }
  bool operator==(const HeapSource&) const = default;
};

const OptionTable& item_options() {
  const ValueType id = value_type::integer(7, 0x7fffff);
  static const OptionTable table{{"timestamp", id, "", "Counts the samples since sync_time."},
                                 {"source", id, "", "Tells the antenna, or the digitiser."},
                                 {"first_bin", id, "", "The first bin of a channelised heap."},
                                 {"data", id, "", "The samples."}};
  return table;
}

spead::ItemIds read_item_ids(const Options& keys, spead::ItemIds ids, int bits) {
  const Setting* given = keys.find("items");
  if (given == nullptr) return ids;
  const Options items(*given, item_options());
  for (const auto& [name, id] : {std::pair("timestamp", &ids.timestamp),
                                 {"source", &ids.source},
                                 {"first_bin", &ids.first_bin},
                                 {"data", &ids.data}}) {
    *id = items.read(name, as_identifier, bits).value_or(*id);
    if (*id < 7)
      items.require(name).expected("7 or more, since SPEAD keeps the lower ids for itself");
  }
  return ids;
}

void read_channelised(const Options& keys, const InputSignal& signal, spead::HeapLayout& heaps) {
  if (signal.layout.format.name() != "ci8")
    keys.require("format").expected("ci8 for channelised heaps");
  keys.require("bins");
  if (const Setting* planar = keys.find("planar")) planar->refuse("spectra cannot be planar");
  heaps.timestamp_step = keys.integer("timestamp_step");
  heaps.first_bin = keys.integer("first_bin");
  heaps.polarisations = spead::polarisations_in(signal.channel_axes);
}

InputConfig read_spead_input(InputReader& reader) {
  const auto source = std::make_shared<HeapSource>();
  spead::HeapLayout& heaps = source->heaps;
  heaps.is_channelised = reader.keys().choice("heaps") == 1;
  InputConfig input =
      source->sets.read(reader, find_sample_format(heaps.is_channelised ? "ci8" : "ri10"));
  const Options keys = reader.keys();
  SampleLayout& layout = input.signal.layout;
  heaps.samples = keys.read("heap_samples", as_integer, 1, most_heap_samples)
                      .value_or(heaps.is_channelised ? 256 : 4096);
  heaps.ids =
      read_item_ids(keys, heaps.is_channelised ? spead::ItemIds{} : spead::digitiser_ids, 23);
  heaps.sync_time = keys.read("sync_time", as_timestamp);
  if (heaps.is_channelised) {
    read_channelised(keys, input.signal, heaps);
  } else {
    for (const char* key : {"bins", "timestamp_step", "first_bin"}) {
      if (const Setting* given = keys.find(key))
        given->refuse(fmt::format("{} is only for heaps: channelised", key));
    }
    if (const Setting* planar = keys.find("planar"))
      planar->refuse("heap_samples says what is planar");
    if (heaps.samples % layout.format.byte_step() != 0)
      keys.require("heap_samples").expected("a number of samples that fills whole bytes");
    layout.planar = layout.channels > 1 ? heaps.samples : 1;
  }
  if (static_cast<double>(heaps.samples) * layout.bytes_per_sample() > most_set_bytes)
    reader.value().refuse("the heaps of one time can have at most " + format_bytes(most_set_bytes));
  heaps.source_ids = keys.read("source_ids", as_source_ids).value_or(heaps.source_ids);
  const Count sources = layout.channels / heaps.polarisations;
  if (!heaps.source_ids.empty() && std::ssize(heaps.source_ids) != sources)
    keys.require("source_ids").expected(fmt::format("a list of {}, by channels", sources));
  input.source = source;
  return input;
}

std::shared_ptr<const OutputTarget> read_spead_output(const Options& keys,
                                                      const Description& description,
                                                      const std::filesystem::path& /*folder*/) {
  const Setting& key = keys.require("spead");
  const auto target = std::make_shared<spead::HeapTarget>();
  target->addresses = as_addresses(key);
  const std::vector<Axis>& axes = description.axes;
  if (description.integer_bytes != 1 || axes.size() != 2 || axes.back().name != "part" ||
      axes.front().unit != "Hz" || !description.samples_per_result ||
      !description.sample_rate.is_known())
    key.refuse(
        "spead needs complex spectra of 8 bits and a sample_rate, as from [polyphase, fft, "
        "quantize]");
  const Axis& bins = axes.front();
  if (bins.roll != 0 || !bins.is_even())
    key.refuse(
        "spead needs evenly spaced bins in the order of their frequencies: put shift before "
        "quantize");
  if (bins.size % std::ssize(target->addresses) != 0)
    key.refuse(fmt::format("{} cannot be shared evenly among {} addresses; slice them",
                           plural(bins.size, "bin"), target->addresses.size()));
  target->ids = read_item_ids(keys, {}, 15);
  target->spectra = keys.read("heap_samples", as_integer, 1, most_heap_samples).value_or(256);
  if (target->spectra * description.result_bytes() > most_set_bytes)
    key.refuse("the heaps of one time can have at most " + format_bytes(most_set_bytes));
  target->first_antenna = keys.integer("first_antenna");
  target->packet_bytes = keys.integer("packet_bytes");
  target->ttl = static_cast<int>(keys.integer("ttl"));
  target->bytes_per_second = keys.read("pace", as_bytes);
  if (target->bytes_per_second == 0) keys.require("pace").expected("above 0");
  target->sync_time = keys.read("sync_time", as_timestamp);
  target->for_receivers = fmt::format(
      "sample_rate: {}, timestamp_step: {}, bin_width: {}, and {} for each address, from {} Hz on",
      description.sample_rate / static_cast<double>(*description.samples_per_result),
      *description.samples_per_result, bins.step,
      plural(bins.size / std::ssize(target->addresses), "bin"), bins.start);
  return target;
}

}  // namespace

Kinds spead_transport() {
  using namespace value_type;
  const OptionTable both{
      {"heap_samples", integer(1, most_heap_samples), "",
       "The samples in a digitiser's heap, by default 4096; or the spectra in a channelised one, "
       "256."},
      {"sync_time", text(), "", "The time of timestamp 0, such as 2026-12-25T11:00:00Z."},
      {"items", map_of(item_options(), "a map of item ids"), "",
       "The ids that are not MeerKAT's."}};
  const OptionTable input{
      {"heaps", choice({"digitiser", "channelised"}), "digitiser", "What the heaps hold."},
      {"timestamp_step", integer(1, Count{1} << 40), "",
       "How far the timestamp counts from one spectrum to the next."},
      {"first_bin", integer(0, limits::whole_frame_samples), "0",
       "The sender's number of the first bin that is taken."}};
  Option addresses =
      address_option("spead", "The addresses that each get a part of the bins, as SPEAD heaps.");
  addresses.type = list_of(addresses.type, "an address, or a list of them");
  const OptionTable output{
      addresses,
      {"first_antenna", integer(0, most_antennas - 1), "0",
       "The heaps' number for the first antenna."},
      {"packet_bytes", integer(64, 65000), "8192", "The most payload in a packet."},
      {"ttl", integer(0, 255), "1", "The routers that a multicast packet may pass, and one."},
      {"pace", size(), "",
       "The most that is sent in a second; by default twice the product's rate."}};
  return {.inputs = {{set_options("spead",
                                  "The address at which SPEAD heaps arrive over UDP, or several.") +
                          input + both + spectra_options(),
                      read_spead_input}},
          .outputs = {{output + both, read_spead_output}}};
}

}  // namespace spectrad
