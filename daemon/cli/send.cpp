// `spectrad send`: a recording or a test signal to a daemon's input.
#include <cmath>
#include <thread>

#include "config/input_settings.hpp"
#include "config/values.hpp"
#include "config/yaml.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/framed_sender.hpp"
#include "daemon/cli/progress_bar.hpp"
#include "daemon/input/file_reader.hpp"
#include "daemon/input/generator.hpp"
#include "daemon/net/client.hpp"

namespace spectrad {
namespace {

std::optional<TestSignal> named_signal(const std::string& name) {
  if (name == "tone") return TestSignal{.tones = {{0.125, 0.5}}, .noise = 0.01};
  if (name == "chirp") return TestSignal{.chirps = {{0.05, 0.45, 1 << 22, 0.5}}, .noise = 0.01};
  if (name == "noise") return TestSignal{.noise = 0.25};
  return std::nullopt;
}

std::pair<std::shared_ptr<Recording>, InputConfig> open_input(const SendOptions& options,
                                                              Flags flags) {
  const std::string& input = options.input;
  const std::optional<TestSignal> named =
      std::filesystem::exists(input) ? std::nullopt : named_signal(input);
  const bool generated = named || input.starts_with('{');
  // Bytes need no format to be sent, only to be paced or counted.
  const bool named_by_format = find_sample_format(extension_of(input)).has_value();
  if (!generated && (flags.has("sample_rate") || flags.has("samples") || named_by_format))
    infer_format(flags, {input});
  if (!generated && !flags.has("format"))
    return {open_raw_file(input), {.signal = {{{Scalar::u8, false}}, true, {1}, "byte"}}};
  if (generated && !flags.has("format")) throw Refusal("a test signal needs the daemon's --format");

  const Setting source = generated ? read_yaml_text(named ? "{}" : input, "INPUT", "generator")
                                   : text_setting("INPUT", "file", input);
  const Setting settings = flags.map("input", input_flag_keys(), {source});
  const InputConfig config = read_input(input_keys(settings), {});
  if (!generated) return {open_raw_file(input), config};
  return {make_generator(named.value_or(std::get<TestSignal>(config.source)), config.signal.layout),
          config};
}

std::optional<FramedSender> connect_framed(const Address& address, const InputConfig& input,
                                           const Flags& flags) {
  const bool framed = flags.has("protocol")
                          ? as_choice(flags.get("protocol"), {"raw", "framed"}) == 1
                          : flags.has("connections") || flags.has("token_file");
  if (!framed) {
    for (const char* key : {"start_time", "keep", "patience", "connections", "token_file"}) {
      if (flags.has(key)) throw Refusal(flag_name(key) + " is only for --protocol framed");
    }
    return std::nullopt;
  }
  if (flags.has("start_time") && !flags.has("sample_rate")) {
    throw Refusal("--start-time needs --sample-rate, to date the samples that are sent again");
  }
  FramedSender::Options options{address, {}, input.start_time, input.signal.sample_rate};
  if (input.signal.unit != "byte") options.layout = input.signal.layout;
  if (flags.has("keep")) {
    options.keep_bytes = flags.get("keep").text == "0" ? 0 : as_bytes(flags.get("keep"));
  }
  if (flags.has("connections")) options.connections = as_integer(flags.get("connections"), 1, 32);
  if (flags.has("patience")) options.patience = as_duration(flags.get("patience"));
  options.token = flags.token();
  return std::optional<FramedSender>(std::in_place, options);
}

}  // namespace

void send(const SendOptions& options, const Flags& flags) {
  const Address address = as_address(text_setting("ADDRESS", "the address", options.address));
  const auto [recording, input] = open_input(options, flags);
  const Signal& signal = input.signal;
  if (options.repeat && recording->size().value_or(0) == 0) {
    throw Refusal(fmt::format("cannot repeat {}: it is empty, or has no end to start again from",
                              recording->name()));
  }
  const Count sample_bytes = signal.layout.sample_bytes();
  Count limit = std::numeric_limits<Count>::max();
  std::optional<Count> total = options.repeat ? std::nullopt : recording->size();
  if (flags.has("samples")) {
    limit = as_integer(flags.get("samples"), 1, limit / sample_bytes) * sample_bytes;
    total = std::min(limit, total.value_or(limit));
  }

  std::optional<FramedSender> framed = connect_framed(address, input, flags);
  const std::optional<Client> raw = framed ? std::nullopt : std::optional(Client(address));
  Pacer pacer(signal, signal.rate_is_known() && !options.flat_out);
  ProgressBar progress(total ? std::optional(*total / sample_bytes) : std::nullopt, false);
  std::vector<std::byte> buffer(MiB);
  Count sent = 0;
  while (sent < limit) {
    const std::span room = std::span(buffer).first(std::min(std::ssize(buffer), limit - sent));
    if (const std::optional<Count> bytes = recording->read(pacer.step(room))) {
      framed ? framed->send(room.first(*bytes)) : raw->send(room.first(*bytes));
      sent += *bytes;
      progress.show(sent / sample_bytes);
      std::this_thread::sleep_until(pacer.due(*bytes));
    } else if (options.repeat) {
      recording->rewind();
    } else {
      break;
    }
  }
  framed ? framed->finish() : raw->finish();
  progress.clear();
  fmt::print(stderr, "sent {} in {}, {}\n",
             plural(sent / sample_bytes, signal.unit == "byte" ? "byte" : "sample"),
             format_duration(progress.elapsed()),
             format_si(static_cast<double>(sent) / progress.elapsed().count(), "B/s"));
}

}  // namespace spectrad
