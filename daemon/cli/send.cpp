// `spectrad send`: a recording or a test signal to a daemon's input.
#include <cmath>
#include <thread>

#include "config/input_settings.hpp"
#include "config/yaml.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/framed_sender.hpp"
#include "daemon/cli/pool_sender.hpp"
#include "daemon/cli/progress_bar.hpp"
#include "daemon/formats/sample_file.hpp"
#include "daemon/io/file/file_source.hpp"
#include "daemon/io/generator/generator_settings.hpp"
#include "daemon/io/pacer.hpp"
#include "daemon/io/playback.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/log/log.hpp"
#include "daemon/net/client.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

std::optional<TestSignal> named_signal(const std::string& name) {
  if (name == "tone") return TestSignal{.tones = {{0.125, 0.5}}, .noise = 0.01};
  if (name == "chirp") return TestSignal{.chirps = {{0.05, 0.45, 1 << 22, 0.5}}, .noise = 0.01};
  if (name == "noise") return TestSignal{.noise = 0.25};
  return std::nullopt;
}

std::pair<Playlist, InputConfig> open_input(const SendOptions& options, const Flags& flags) {
  const std::string& input = options.inputs.front();
  const std::optional<TestSignal> named =
      std::filesystem::exists(input) ? std::nullopt : named_signal(input);
  const bool generated = named || input.starts_with('{');
  if (generated && options.inputs.size() > 1)
    throw Refusal("a test signal has to be the only input");
  if (generated && !flags.has("format")) throw Refusal("a test signal needs the daemon's --format");
  const Setting source = generated ? read_yaml_text(named ? "{}" : input, "INPUT", "generator")
                                   : files_setting(options.inputs);
  InputReader reader(flags.map("input", input_flag_keys(), {source}), {}, all_kinds());
  // Bytes need no format to be sent, only to be paced or counted.
  if (!generated && !flags.has("format") && !flags.has("sample_rate") && !flags.has("samples")) {
    const FileSource files = read_file_source(reader, true);
    const auto tells_format = [&files](const std::filesystem::path& path) {
      return open_sample_file(path, files.options).keys.contains("format");
    };
    if (std::ranges::none_of(files.paths, tells_format))
      return {files.open_files(), {.signal = {{{Scalar::u8, false}}, true, {1}, "byte"}}};
  }
  const InputConfig config = generated ? reader.kind().read(reader) : read_file_input(reader, true);
  for (const std::string& warning : reader.warnings) log::warning("{}", warning);
  if (!config.origins.empty()) fmt::print(stderr, "{}\n", config.origins);
  if (!generated) return {config.source->as<FileSource>().open_files(), config};
  TestSignal signal = named.value_or(config.source->as<GeneratorSource>().signal);
  signal.levels = config.signal.levels;
  return {{{make_generator(signal, config.signal.layout)}}, config};
}

std::optional<FramedSender::Options> framed_options(const Address& address,
                                                    const InputConfig& input, const Flags& flags) {
  const bool framed = flags.has("protocol")
                          ? as_choice(flags.get("protocol"), {"raw", "framed"}) == 1
                          : flags.has("connections") || flags.has("token_file");
  if (!framed) {
    for (const char* key : {"start_time", "keep", "patience", "connections", "token_file"}) {
      if (flags.has(key)) throw Refusal(flag_name(key) + " is only for --protocol framed");
    }
    return std::nullopt;
  }
  if (flags.has("start_time") && !input.signal.sample_rate.is_known()) {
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
  return options;
}

class Sending {
 public:
  Sending(const SendOptions& options, const Flags& flags, const InputConfig& input,
          std::optional<Count> total_bytes)
      : start_time_(input.start_time),
        dated_(0, input.start_time),
        rate_is_known_(input.signal.sample_rate.is_known()),
        sample_rate_(input.signal.sample_rate),
        layout_(input.signal.layout),
        limit_(flags.has("samples") ? bytes_for(flags.get("samples"), layout_) : no_limit),
        pacer_(input.signal, input.signal.sample_rate.is_known() && !options.flat_out),
        progress_(
            total_bytes || limit_ != no_limit
                ? std::optional(layout_.samples_in(std::min(limit_, total_bytes.value_or(limit_))))
                : std::nullopt,
            false) {
    if (const std::optional<BrokerAddress> broker = flags.broker(options.address, 1)) {
      if (start_time_ && !input.signal.sample_rate.is_known())
        throw Refusal("--start-time needs --sample-rate");
      pool_.emplace(*broker, input.signal.unit != "byte" ? &input.signal : nullptr,
                    flags.has("patience") ? as_duration(flags.get("patience")) : Seconds(60));
      return;
    }
    address_ = as_address(text_setting("ADDRESS", "the address", options.address));
    framed_ = framed_options(address_, input, flags);
  }

  bool wants_more() const { return sent_ < limit_; }

  // On a connection of its own, which is what ends a raw segment.
  void send_segment(Recording& recording, bool repeats) {
    const Count missing = recording.samples_missing_before();
    missing_ = add_gap(missing_, recording);
    const Count index = layout_.samples_in(sent_) + missing_;
    // After a gap, a segment without a time of its own counts on from the last that had one.
    if (!start_time_ && (recording.time() || missing == 0 || !rate_is_known_))
      dated_ = {index, recording.time()};
    const std::optional<Timestamp> time =
        dated_.second ? dated_.second->after(index - dated_.first, sample_rate_) : std::nullopt;
    if (pool_) {
      pool_->begin_segment(time, missing);
      return play(recording, repeats, *pool_);
    }
    if (framed_) {
      framed_->missing_first = missing;
      framed_->start_time = time;
      return play(recording, repeats, FramedSender(*framed_));
    }
    if (missing > 0)
      log::warning("{} has a gap, which only --protocol framed can pass on", recording.name());
    play(recording, repeats, Client(address_));
  }

  void report(const char* unit) {
    progress_.clear();
    fmt::print(stderr, "sent {} in {}, {}\n", plural(layout_.samples_in(sent_), unit),
               format_duration(progress_.elapsed()),
               format_si(static_cast<double>(sent_) / progress_.elapsed().count(), "B/s"));
  }

 private:
  static constexpr Count no_limit = std::numeric_limits<Count>::max();

  static Count bytes_for(const Setting& setting, const SampleLayout& layout) {
    const Count samples = as_integer(setting, 1, no_limit / layout.bytes_of(1));
    if (layout.format.is_packed() && samples % layout.granule_samples() != 0)
      setting.expected(
          fmt::format("a multiple of {}, so that they fill whole bytes", layout.granule_samples()));
    return layout.bytes_of(samples);
  }

  static std::span<std::byte> room_for(FramedSender& sink, Count bytes) { return sink.room(bytes); }

  template <class Sink>
  std::span<std::byte> room_for(Sink& /*sink*/, Count bytes) {
    return std::span(buffer_).first(std::min(std::ssize(buffer_), bytes));
  }

  template <class Sink>
  void play(Recording& recording, bool repeats, Sink&& sink) {
    while (wants_more()) {
      const std::span room = room_for(sink, std::min(pacer_.step_bytes(), limit_ - sent_));
      if (const std::optional<Count> bytes = pacer_.read(recording, room)) {
        sink.send(room.first(*bytes));
        sent_ += *bytes;
        progress_.show(layout_.samples_in(sent_));
        std::this_thread::sleep_until(pacer_.due(*bytes));
        continue;
      }
      recording.rewind();
      if (!repeats) break;
    }
    sink.finish();
  }

  Address address_;
  std::optional<FramedSender::Options> framed_;
  std::optional<PoolSender> pool_;
  const std::optional<Timestamp> start_time_;
  std::pair<SampleIndex, std::optional<Timestamp>> dated_;  // A sample, and its time.
  const bool rate_is_known_;
  const double sample_rate_;
  const SampleLayout layout_;
  const Count limit_;
  Pacer pacer_;
  ProgressBar progress_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(4 * MiB);
  Count sent_ = 0;
  Count missing_ = 0;
};

}  // namespace

void send(const SendOptions& options, const Flags& flags) {
  const auto [playlist, input] = open_input(options, flags);
  const std::optional<Count> bytes = playlist.bytes();
  if (options.repeat && bytes.value_or(0) == 0) {
    throw Refusal(fmt::format("cannot repeat {}: it is empty, or has no end to start again from",
                              playlist.recordings.front()->name()));
  }
  Sending sending(options, flags, input, options.repeat ? std::nullopt : bytes);
  do {
    for (const auto& recording : playlist.recordings) {
      if (sending.wants_more())
        sending.send_segment(*recording, options.repeat && playlist.recordings.size() == 1);
    }
  } while (options.repeat && sending.wants_more());
  sending.report(input.signal.unit == "byte" ? "byte" : "sample");
}

}  // namespace spectrad
