// `spectrad process`: the daemon's engine, over files.
#include <fmt/format.h>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/progress_bar.hpp"
#include "daemon/cli/signals.hpp"
#include "daemon/formats/output_format.hpp"
#include "daemon/io/file/file_source.hpp"
#include "daemon/io/file/file_target.hpp"
#include "daemon/io/file/weights_file.hpp"
#include "daemon/io/playback.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/service/service.hpp"
#include "pipeline/graph/number_range.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// Spectra need no transform, and a format with one axis of frequency needs subbands joined.
std::string default_stages(const InputSignal& input, const std::string& output, Count frames) {
  const OutputFormat* format = find_output_format(output);
  if (input.bin_width && format != nullptr && format->extension == ".jsonl") {
    throw Refusal(
        "say what to find in these spectra: --stages '[dedisperse: {to: 1000}, pulses]' for "
        "dispersed pulses, or --stages '[detect: {above: 10 dB}]' for signals above the noise");
  }
  std::vector<std::string> stages;
  if (!input.bin_width) stages.emplace_back("window: hann, fft, power: density");
  if (input.subband_width && format != nullptr && format->lacks != nullptr)
    stages.emplace_back("join");
  if (format != nullptr && format->usual_stages != nullptr)
    stages.push_back(format->usual_stages(frames));
  return fmt::format("[{}]", fmt::join(stages, ", "));
}

// What the files' headers and the flags say of the samples.
InputSignal signal_of(const std::vector<std::string>& inputs, const Flags& flags) {
  InputReader reader(flags.map("input", input_flag_keys(), {files_setting(inputs)}), {},
                     all_kinds());
  return read_file_input(reader, false).signal;
}

// `frames` is how many the inputs hold, or 0 while that is not known.
Config configure(const std::vector<std::string>& inputs, const std::string& output, Flags flags,
                 Count frames) {
  if (!flags.has("stages"))
    flags.set("stages", default_stages(signal_of(inputs, flags), output, frames));
  std::vector<Setting> keys{text_setting("--output", "file", output)};
  for (const char* key : {"bits", "values"}) {
    if (flags.has(key)) keys.push_back(flags.get(key));
  }
  Config config = read_config(flags.configuration("input", {files_setting(inputs)}, "result", keys),
                              {}, all_kinds());
  StreamConfig& stream = config.streams.front();
  const auto source = std::make_shared<FileSource>(stream.input.source->as<FileSource>());
  source->keeps_own_time = !flags.has("start_time");
  stream.input.source = source;
  OutputConfig& file = stream.products.front().outputs.front();
  const auto target = std::make_shared<FileTarget>(file.target->as<FileTarget>());
  target->replace = true;
  file.target = target;
  config.trace = flags.path("trace");
  config.watchdog.standby = false;  // A file can wait for a new worker.
  return config;
}

// Among several files, these are easy to miss, and shift the rows of all that follow.
void warn_of_odd_sizes(const Playlist& playlist, const RingPlan& plan) {
  log::Throttle warnings(log::Level::warning);
  for (const auto& recording : playlist.recordings) {
    const std::optional<Count> bytes = recording->size();
    if (bytes && plan.layout.samples_in(*bytes) < plan.longest_span()) {
      warnings("a segment of {} is shorter than a frame, and gives no result", recording->name());
    } else if (bytes && *bytes % plan.layout.granule_bytes() != 0) {
      warnings("{} ends in the middle of a {}", recording->name(),
               plan.layout.format.is_packed() ? plan.layout.granule_name() : "sample");
    }
  }
}

// The results replace an older file of their name, and its weights.
void refuse_to_replace_input(const std::vector<std::string>& inputs, const std::string& output) {
  for (const std::string& input : inputs) {
    for (const std::filesystem::path& written :
         {std::filesystem::path(output), weights_path(output)}) {
      if (std::error_code absent; std::filesystem::equivalent(input, written, absent)) {
        throw Refusal(fmt::format("the output would replace the input {}; give -o another name",
                                  printable(input)));
      }
    }
  }
}

void throw_on_failure(const Health& health) {
  const StreamHealth& stream = health.streams.at(0);
  if (stream.input.state == InputState::failed) throw Refusal(stream.input.detail);
  if (const OutputStatus& output = stream.outputs.front().status;
      !output.problem.empty() || output.samples_lost > 0) {
    throw std::runtime_error(output.problem.empty() ? "some results could not be written"
                                                    : output.problem);
  }
  if (stream.engine.tally.failed_samples > 0)
    throw std::runtime_error("some of the work could not be done");
  if (std::ranges::count(health.devices, DeviceState::quarantined, &DeviceStatus::state) ==
      std::ssize(health.devices)) {
    throw std::runtime_error("every device keeps failing: " + health.problems.front());
  }
}

void print_summary(const std::string& output, const ProductConfig& product,
                   const StreamStatus& done, Seconds elapsed) {
  if (const Count clipped = done.tally.all_range_faults().clipped; clipped > 0)
    fmt::print(stderr, "quantize clipped {}\n", plural(clipped, "value"));
  const Description& description = product.description;
  const std::string events =
      description.has_events ? plural(done.tally.whole_events, "event") + " in " : "";
  fmt::print(stderr, "{}: {}{} of shape {} in {}, from {} in {}\n", printable(output), events,
             plural(done.tally.results, "result"), format_shape(description.shape()),
             description.unit, plural(done.ring.samples_received, "sample"),
             format_duration(elapsed));
  // A search that reaches far beyond each result leaves much of a short recording out.
  const Count left =
      done.ring.samples_received - done.tally.results * description.samples_per_result.value_or(0);
  if (description.has_events && description.samples_per_result &&
      !product.remarks.how_to_read_less.empty() && left > done.ring.samples_received / 100)
    log::warning("the last {} went unsearched, of {}; to search more of them, give {}",
                 plural(left, "sample"), done.ring.samples_received,
                 product.remarks.how_to_read_less);
}

}  // namespace

void process(const std::vector<std::string>& inputs, const std::string& output, const Flags& flags,
             bool quiet) {
  Config config = configure(inputs, output, flags, 0);
  refuse_to_replace_input(inputs, output);
  const Playlist playlist = config.streams.front().input.source->as<FileSource>().open_files();
  const OutputFormat& format = *find_output_format(output);
  // A picture shows the whole input, so its average depends on how long that is.
  if (format.is_redrawn) {
    const StreamConfig& first = config.streams.front();
    const Count hop_bytes =
        first.plan.input().layout.bytes_of(first.products.front().description.hop);
    config = configure(inputs, output, flags, playlist.bytes().value_or(0) / hop_bytes);
  }
  if (format.holds_one_segment && playlist.recordings.size() > 1) {
    throw Refusal(fmt::format(
        "a {} file holds one segment, and there are {}; give one input, and --capture if it has "
        "several",
        format.extension, playlist.recordings.size()));
  }
  const Remarks& remarks = config.streams.front().products.front().remarks;
  const bool needs_time = format.states_times || remarks.needs_utc;
  if (needs_time && !flags.has("start_time") && !playlist.recordings.front()->time()) {
    log::warning(
        "the input does not say when it was recorded, so it is dated now; --start-time gives its "
        "time");
  }
  for (const std::string& warning : config.warnings) log::warning("{}", warning);
  if (const std::string& origins = config.streams.front().input.origins; !quiet && !origins.empty())
    fmt::print(stderr, "{}\n", origins);
  if (const InputConfig& input = config.streams.front().input;
      !quiet && !input.signal.sample_rate.is_known() && input.frame_shapes.empty())
    fmt::print(stderr, "without --sample-rate, frequencies are in cycles a sample\n");
  const Hardware hardware = fit_to_machine(config);
  const StreamConfig& wanted = config.streams.front();
  const RingPlan& plan = wanted.plan.input();
  if (playlist.recordings.size() > 1) warn_of_odd_sizes(playlist, plan);

  Service service(config, hardware,
                  [&](const std::string& name, const InputConfig& input, Ring& ring) {
                    return play(name, input, ring, playlist);
                  });
  service.start();
  const std::optional<Count> bytes = playlist.bytes();
  ProgressBar progress(bytes ? std::optional(plan.layout.samples_in(*bytes)) : std::nullopt, quiet);
  while (!service.wait_until_done(100ms)) {
    if (wait_for_signal(0s)) throw std::runtime_error("interrupted; nothing was written");
    const Health health = service.health();
    throw_on_failure(health);
    const RingStatus& ring = health.streams.front().engine.ring;
    progress.show(ring.samples_received -
                  static_cast<Count>(ring.fill * static_cast<double>(plan.ring_samples())));
  }
  progress.clear();

  const Health health = service.health();
  throw_on_failure(health);
  const StreamStatus& done = health.streams.front().engine;
  if (done.ring.samples_received == 0)
    throw Refusal("no input holds a frame: there are no samples");
  if (done.tally.results == 0) {
    if (done.ring.samples_received >= plan.longest_span()) {
      throw Refusal(fmt::format(
          "the input's {} do not fill the chain's first reduction, whose shorter result is not "
          "passed on; give it fewer frames",
          plural(done.ring.samples_received, "sample")));
    }
    const std::string& less = remarks.how_to_read_less;
    const std::string advice = less.empty()           ? "a smaller --frame"
                               : plan.layout.bins > 1 ? less
                                                      : "a smaller --frame, or " + less;
    throw Refusal(fmt::format("no input holds a frame of {}: there {} {} in all; give {}",
                              plural(plan.longest_span(), "sample"),
                              done.ring.samples_received == 1 ? "is" : "are",
                              done.ring.samples_received, advice));
  }
  service.finish();
  if (done.tally.non_finite_samples > 0) {
    log::warning("read {} as 0, for being NaN or infinite; is --format right?",
                 plural(done.tally.non_finite_samples, "sample"));
  }
  for (const std::string& warning :
       range_warnings(done.tally.all_range_faults(), {}, lowest_precision(plan)))
    log::warning("{}", warning);
  if (quiet) return;
  print_summary(output, wanted.products.front(), done, progress.elapsed());
}

}  // namespace spectrad
