#include "daemon/service/parameter_changes.hpp"

#include <cmath>
#include <set>

#include "daemon/service/revising.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// Pieces of a pool come in any order, so there is no sample from which a change could hold.
bool is_in_a_pool(const StreamConfig& stream) {
  return stream.input.forward || stream.input.source->is_pooled();
}

const Deployment::Stream& find_stream(const Deployment& deployment, const std::string& name) {
  if (const Deployment::Stream* stream = deployment.find(name)) return *stream;
  Words known;
  for (const Deployment::Stream& stream : deployment.streams) known.push_back(stream.name());
  throw Refusal(fmt::format("there is no stream {}{}", in_quotes(name), suggest(name, known)));
}

// The first sample that is taken at that time or later, if the stream goes on without a break.
SampleIndex sample_at_time(Timestamp time, const Deployment::Stream& stream) {
  const InputConfig& input = stream.config->input;
  if (!input.signal.sample_rate.is_known())
    throw Refusal("--at with a time needs the stream's sample_rate; give a sample");
  SampleIndex first = 0;
  std::optional<Timestamp> first_time = input.start_time;
  if (const std::optional<Segment> open = stream.ring->ring.current_segment())
    std::tie(first, first_time) = std::tie(open->first_sample, open->dating.time);
  if (!first_time)
    throw Refusal("--at with a time needs samples to be coming in, or a start_time; give a sample");
  // Times are whole nanoseconds, so a sample whose time rounds to this one counts as taken at it.
  const long double rate = input.signal.sample_rate.value();
  const long double seconds =
      static_cast<long double>(time.seconds - first_time->seconds) +
      1e-9L * static_cast<long double>(time.nanoseconds - first_time->nanoseconds);
  const long double samples = std::ceil(seconds * rate - std::min(0.501e-9L * rate, 0.25L));
  if (samples >= far_away) throw Refusal("--at is later than the stream can count");
  return first + static_cast<Count>(std::max<long double>(samples, -far_away));
}

SampleIndex read_sample(const std::string& text, const Deployment::Stream& stream) {
  if (const std::optional<Timestamp> time = Timestamp::parse(text))
    return sample_at_time(*time, stream);
  const Setting setting{"set", "--at", Setting::Kind::text, text};
  if (text.find(':') != std::string::npos)
    setting.expected("a sample, or a date and time with its zone, such as 2026-12-25T11:00:00Z");
  return as_integer(setting, 0, far_away);
}

void check_room(const StreamVersions& versions, const std::vector<Override>& added) {
  if (versions.revisions.size() > limits::waiting_changes) {
    throw Refusal(fmt::format("the stream has {} changes that are waiting, which is the limit",
                              limits::waiting_changes));
  }
  std::set<Values> tables;
  const auto add_tables = [&tables](const std::vector<Override>& overrides) {
    for (const Override& each : overrides) {
      if (each.file && each.file->array.table) tables.insert(each.file->array.table.values);
    }
  };
  add_tables(added);
  if (tables.empty()) return;
  for (const RevisionPointer& revision : versions.revisions)
    add_tables(revision->parameters->overrides);
  // Those in force have replaced the configuration's own, so they do not count as waiting.
  for (const Override& each : versions.revisions.front()->parameters->overrides) {
    if (each.file) tables.erase(each.file->array.table.values);
  }
  Count bytes = 0;
  for (const Values& table : tables) bytes += std::ssize(*table) * Count{sizeof(double)};
  if (bytes > limits::waiting_table_bytes) {
    throw Refusal(fmt::format(
        "the stream's changes that are waiting would have tables of {}, and the limit is {}",
        format_bytes(bytes), format_bytes(limits::waiting_table_bytes)));
  }
}

// Adds a revision at that sample. Those that were asked for later samples get the change too.
void change_from(SampleIndex sample, Revision::Cause cause, HeldStream& held,
                 const StreamConfig& stream, const Hardware& hardware,
                 const std::function<void(Parameters&)>& change) {
  const StreamVersions& versions = held.versions();
  std::vector<Revision> revisions;
  for (const RevisionPointer& old :
       std::span(versions.revisions).subspan(versions.index_at(sample))) {
    Parameters parameters = *old->parameters;
    change(parameters);
    const bool is_first = revisions.empty();
    Revision& revision =
        revisions.emplace_back(plan_revision(stream, hardware, std::move(parameters)));
    revision.first_sample = is_first ? sample : old->first_sample;
    revision.cause = is_first ? cause : old->cause;
  }
  held.revise(std::move(revisions));
}

SampleIndex add_overrides(std::vector<Override> overrides, std::optional<SampleIndex> asked,
                          const Deployment::Stream& stream, const Hardware& hardware,
                          Engine& engine) {
  HeldStream held(engine, stream.name());
  const SampleIndex next = held.versions().next_sample;
  const SampleIndex sample = asked.value_or(next);
  if (sample < next) {
    throw Refusal(fmt::format(
        "sample {} is in the past; the stream has received all before sample {}", sample, next));
  }
  check_room(held.versions(), overrides);
  Revision::Cause cause = Revision::Cause::parameter;
  for (Override& each : overrides) {
    each.first_sample = sample;
    if (each.name.product.empty() && each.name.option == "center_frequency")
      cause = Revision::Cause::frequency;
  }
  change_from(sample, cause, held, *stream.config, hardware, [&overrides](Parameters& parameters) {
    for (const Override& each : overrides) parameters.add(each);
  });
  return sample;
}

}  // namespace

SampleIndex set_parameters(const SetRequest& request, const Deployment& deployment,
                           Engine& engine) {
  const std::size_t slash = request.target.find('/');
  if (slash == std::string::npos)
    throw Refusal("the target must be STREAM/PRODUCT/STAGE, or STREAM/input");
  const std::string name = request.target.substr(0, slash);
  const Deployment::Stream& stream = find_stream(deployment, name);
  const StreamConfig& config = *stream.config;
  if (is_in_a_pool(config)) {
    throw Refusal(
        "the daemons of a pool could not all change at one sample; change their configurations, "
        "and reload");
  }
  std::vector<Override> overrides;
  for (const std::string& assignment : request.assignments) {
    for (Override& each :
         read_overrides(config, request.target.substr(slash + 1), assignment, request.folder)) {
      if (std::ranges::count(overrides, each.name, &Override::name) > 0)
        throw Refusal(fmt::format("{} sets a parameter a second time", in_quotes(assignment)));
      overrides.push_back(std::move(each));
    }
  }
  const std::optional<SampleIndex> asked =
      request.at.empty() ? std::nullopt : std::optional(read_sample(request.at, stream));

  const RadioKeys for_radio = radio_keys_in(overrides, config.input);
  if (for_radio.empty())
    return add_overrides(overrides, asked, stream, deployment.hardware, engine);
  if (asked)
    throw Refusal("a radio changes as soon as it can, and not at a sample; leave out --at");
  // Tuning loses samples, so first see whether the products would refuse it.
  Parameters tried = *engine.versions(stream.name()).head().parameters;
  for (const Override& each : overrides) tried.add(each);
  plan_revision(config, deployment.hardware, std::move(tried));
  SampleIndex sample = 0;
  stream.input->change_radio(for_radio, [&] {
    sample = add_overrides(overrides, asked, stream, deployment.hardware, engine);
  });
  return sample;
}

Retuning retune_live(const Deployment::Stream& stream, const Tuning& tuning,
                     const Hardware& hardware, Engine& engine) try {
  const InputSignal& signal = stream.config->input.signal;
  if (is_in_a_pool(*stream.config) || signal.sample_rate != SampleRate(tuning.sample_rate) ||
      signal.layout.format.scalar != tuning.scalar) {
    return Retuning::needs_new_plan;
  }
  HeldStream held(engine, stream.name());
  if (held.versions().revisions.size() > limits::waiting_changes) return Retuning::not_yet;
  change_from(held.versions().next_sample, Revision::Cause::frequency, held, *stream.config,
              hardware, [&tuning](Parameters& parameters) { parameters.tuning = tuning; });
  return Retuning::done;
} catch (const Refusal&) {
  return Retuning::needs_new_plan;
}

}  // namespace spectrad
