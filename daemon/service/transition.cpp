#include "daemon/service/transition.hpp"

namespace spectrad {
namespace {

using Stream = Deployment::Stream;

// For so long, a stream still waits for an output that the reload takes from it.
constexpr auto removed_output_patience = std::chrono::seconds(1);

// True if the new input takes up the samples where the old one leaves them.
bool goes_on(const InputConfig& before, const InputConfig& now) {
  // Where the sender chooses the width of its numbers, the input ends its segment at a change.
  InputConfig retuned = before;
  if (now.sender_tunes && now.sender_tunes->scalar && before.sender_tunes == now.sender_tunes)
    retuned.signal.layout.format = now.signal.layout.format;
  return retuned.terms() == now.terms() && now.source->continues(*before.source);
}

bool shares_a_pipe(const Stream& before, const Stream& now) {
  const std::vector<std::filesystem::path> in_use = before.config->input.source->pipes();
  return std::ranges::find_first_of(in_use, now.config->input.source->pipes()) != in_use.end() &&
         !before.input->status().is_over();
}

void begin(const Stream& stream, const Stream* before) {
  for (const Deployment::NamedOutput& named : stream.outputs) {
    before != nullptr && before->has(named) ? named.output->revise(*named.config)
                                            : named.output->start({});
  }
  if (before == nullptr) {
    log::info("{}: added", stream.name());
    stream.input->start({});
  } else if (before->input == stream.input) {
    stream.input->restrict_to(stream.config->input.access);
    stream.input->refuse_tuning(std::nullopt);  // The new products may fit.
  }
}

}  // namespace

void check_transition(const Deployment& from, const Deployment& to, const Health& health) {
  for (const StreamHealth& live : health.streams) {
    const Stream* before = from.find(live.name);
    const Stream* now = to.find(live.name);
    if (now == nullptr || now->ring == before->ring) continue;
    const InputConfig& input = now->config->input;
    if (live.state.starts_with("waiting")) {
      throw Refusal(
          fmt::format("{}: a new input or ring takes emptying the old, and {} is {}; mend that "
                      "first, or in a reload of its own",
                      input.place, live.name, live.state));
    }
    if (!goes_on(before->config->input, input) && shares_a_pipe(*before, *now)) {
      throw Refusal(input.place +
                    ": the bytes in this pipe would be misread; end its writer first");
    }
  }
}

Transition::Transition(const Deployment& from, const Deployment& to, Engine& engine)
    : engine_(engine) {
  if (from.http && from.http != to.http) from.http->close();
  if (to.http && to.config.http)
    to.http == from.http ? to.http->revise(*to.config.http) : to.http->start();
  for (const Stream& stream : from.streams) {
    const Stream* next = to.find(stream.name());
    Passage& passage = passages_.emplace_back(Passage{&stream, next});
    for (const Deployment::NamedOutput& named : stream.outputs) {
      if (next == nullptr || !next->has(named))
        passage.flushing.emplace_back(named.output.get())->stop_admitting();
    }
    passage.input_is_ending = next == nullptr || next->input != stream.input;
    passage.successor_waits = next != nullptr && passage.input_is_ending;
    if (!passage.input_is_ending) continue;
    log::info("{}: {}", stream.name(),
              next == nullptr ? "removed; finishing what was received"
                              : "its input or its ring changes, which ends the segment");
    next != nullptr&& goes_on(stream.config->input, next->config->input) ? stream.input->interrupt()
                                                                         : stream.input->stop();
  }
  for (const Stream& stream : to.streams) begin(stream, from.find(stream.name()));
}

bool Transition::advance() {
  std::erase_if(passages_, [this](Passage& passage) { return advance(passage); });
  return passages_.empty();
}

bool Transition::advance(Passage& passage) {
  const Stream& stream = *passage.from;
  if (passage.input_is_ending && stream.input->status().is_over()) {
    passage.input_is_ending = false;
    engine_.input_has_ended(stream.name());
  }
  if (passage.to != nullptr && passage.to->ring == stream.ring &&
      Clock::now() - began_ > removed_output_patience) {
    for (Output* output : passage.flushing) output->let_go();
  }
  if (!engine_.has_moved(stream.name())) return false;
  if (std::exchange(passage.successor_waits, false))
    passage.to->input->start(stream.input->release_senders());
  std::erase_if(passage.flushing, [&](Output* output) {
    const bool done = hurried_ || output->status().flushed;
    if (done) passage.closing.emplace_back(output)->close();
    return done;
  });
  std::erase_if(passage.closing, [](const Output* output) { return output->status().closed; });
  return passage.flushing.empty() && passage.closing.empty();
}

void Transition::hurry() {
  if (std::exchange(hurried_, true)) return;
  for (const Passage& passage : passages_) {
    for (const auto* outputs : {&passage.flushing, &passage.closing}) {
      for (const Output* output : *outputs)
        log::warning("{}: the reload is waiting for {} {}", passage.from->name(), output->kind(),
                     output->location());
    }
    if (engine_.has_moved(passage.from->name())) continue;
    log::warning("{}: its work was not done within the shutdown_timeout, and becomes a gap",
                 passage.from->name());
    if (passage.input_is_ending) passage.from->input->stop();
    if (passage.successor_waits || passage.to == nullptr) passage.from->input->give_up();
    engine_.give_up_work();
  }
}

}  // namespace spectrad
