#include "daemon/io/set_input.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "daemon/io/packet_receiver.hpp"
#include "daemon/io/set_writer.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

class SetInput final : public RawInput {
 public:
  SetInput(const InputContext& context, const SetSettings& settings,
           std::function<std::unique_ptr<SetFormat>()> make_format)
      : RawInput(context.stream, context.config, context.ring),
        config_(context.config),
        reorder_(settings.packets.reorder),
        make_format_(std::move(make_format)),
        receiver_(context, settings.packets),
        writer_(context.config.signal, settings.align, intake()) {}

  std::string kind() const override { return config_.source->terms(); }
  std::string location() const override { return receiver_.location(); }

  void start(Senders inherited) override {
    intake().begin();
    const auto saved = nlohmann::json::from_cbor(inherited.position, true, false);
    if (saved.is_object() && saved.value("sockets", "") == receiver_.key())
      writer_.due = saved.value("due", Count{0});
    receiver_.start();
    thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  }

  void stop() override { stopping_ = true; }

  void interrupt() override {
    is_interrupted_ = true;
    stop();
  }

  Senders release_senders() override {
    if (!writer_.due) return {};
    return {.position =
                nlohmann::json::to_cbor({{"sockets", receiver_.key()}, {"due", *writer_.due}})};
  }

  void restrict_to(const Access& access) override { receiver_.restrict_to(access); }

 private:
  void run(const std::stop_token& quit) {
    using namespace std::chrono_literals;
    quit_ = quit;
    for (heard_ = Clock::now(); !stopping_ && !quit.stop_requested();) {
      receive(sets_ && !sets_->empty() ? 5ms : 50ms);
      if (is_silent_at(receiver_.caught_up())) part();
      set_problem(writer_.problem());
    }
    // A successor cannot complete a set that this one has begun, so the rest of it is waited for.
    const Instant latest = Clock::now() + reorder_;
    while (is_interrupted_ && sets_ && !sets_->empty() && Clock::now() < latest) receive(1ms);
    for (receiver_.finish(); !receiver_.has_finished();) receive(5ms);
    pass_on(never);
    is_interrupted_ ? intake().interrupt() : intake().end();
    set_state(InputState::ended);
  }

  bool is_silent_at(Instant time) const { return time - heard_ > config_.hole_timeout; }

  void receive(Duration patience) {
    for (const Datagrams& some : receiver_.take(patience)) {
      if (is_silent_at(some.arrived)) part();
      for_each_datagram(some, [&](std::span<const std::byte> bytes) { admit(bytes, some); });
    }
    pass_on(receiver_.caught_up() - reorder_);
    if (sets_ && receiver_.is_short_of_memory()) sets_->copy_to_own_memory();
  }

  void admit(std::span<const std::byte> datagram, const Datagrams& origin) {
    Placing placing = format_->place(datagram);
    if (const auto* unplaced = std::get_if<Unplaced>(&placing)) {
      if (!sets_) format_ = make_format_();  // Only a packet that fits may choose the sender.
      return pass_over(*unplaced, datagram, origin);
    }
    if (!sets_) follow(origin);
    auto& fragment = std::get<Fragment>(placing);
    fragment.memory = origin.memory;
    using enum Unplaced::Kind;
    switch (sets_->add(std::move(fragment), origin.arrived)) {
      case SetAssembler::Fate::kept: heard_ = std::max(heard_, origin.arrived); return;
      case SetAssembler::Fate::repeated:
        return pass_over({foreign, "a packet that has come before"}, datagram, origin);
      case SetAssembler::Fate::late:
        return pass_over({unfit, "a packet that came later than reorder allows"}, datagram, origin);
      case SetAssembler::Fate::stray:
        return pass_over({unfit,
                          "a packet whose time does not fit the others', or the samples that each "
                          "is said to have"},
                         datagram, origin);
    }
  }

  void follow(const Datagrams& origin) {
    const SetShape shape = format_->shape();
    const double farthest = std::max(config_.hole_timeout.count() * config_.signal.sample_rate,
                                     1024 * static_cast<double>(shape.samples));
    sets_.emplace(shape, static_cast<Count>(std::min(farthest, 0x1p60)),
                  std::max(intake().ring().capacity(), 4 * shape.bytes()));
    const std::string sender = sender_of(origin).text();
    connections_("{}: packets come from {}", intake().stream(), sender);
    set_state(InputState::connected, sender);
  }

  void pass_on(Instant overdue) {
    if (sets_)
      writer_.write(
          *format_, [&] { return sets_->take(overdue); }, quit_);
  }

  void part() {
    pass_on(never);
    const Count samples = intake().end();
    if (!sets_) return;
    connections_("{}: the packets have stopped after {}", intake().stream(),
                 plural(samples, "sample"));
    sets_.reset();
    format_ = make_format_();
    set_state(InputState::unconnected);
  }

  void pass_over(const Unplaced& unplaced, std::span<const std::byte> datagram,
                 const Datagrams& origin) {
    if (unplaced.kind == Unplaced::Kind::expected) return;
    const std::string story =
        fmt::format("passed over {}, from {}", unplaced.what, sender_of(origin).host);
    warnings_("{}: {}", intake().stream(), story);
    unplaced.kind == Unplaced::Kind::unfit ? intake().ring().discard(std::ssize(datagram), story)
                                           : intake().ring().pass_over(std::ssize(datagram), story);
  }

  const InputConfig config_;
  const Duration reorder_;
  const std::function<std::unique_ptr<SetFormat>()> make_format_;
  PacketReceiver receiver_;
  SetWriter writer_;
  std::unique_ptr<SetFormat> format_ = make_format_();
  std::optional<SetAssembler> sets_;  // None while the sender is silent.
  Instant heard_;
  log::Throttle connections_{log::Level::info};
  log::Throttle warnings_{log::Level::warning};

  std::atomic<bool> stopping_ = false;  // What has arrived is still taken in.
  std::atomic<bool> is_interrupted_ = false;
  std::stop_token quit_;  // Of the thread.
  std::jthread thread_;
};

}  // namespace

InputConfig SetSettings::read(InputReader& reader, std::optional<SampleFormat> usual_format) {
  if (reader.keys().find("counts") == nullptr)
    reader.supply({reader.value().place, "counts", Setting::Kind::text, "true"});
  InputConfig input = reader.read_shared_keys(usual_format);
  const Options keys = reader.keys();
  keys.require("sample_rate");
  packets = PacketSettings::read(keys, reader.value().key);
  align = keys.integer("align");
  if (keys.find("when_full") == nullptr) input.drop_when_full = true;  // UDP cannot wait.
  return input;
}

OptionTable set_options(std::string_view key, std::string_view help) {
  using namespace value_type;
  return packet_options(key, help) +
         OptionTable{
             {"source_ids", list_of(integer(0, (Count{1} << 48) - 1), "a list of numbers"), "",
              "The numbers that the packets have for their sources, in the order of the channels."},
             {"align", integer(1, Count{1} << 40), "1",
              "Begins segments only where the sender's count of samples is a multiple of this."},
             hole_timeout_option(),
             allow_option()};
}

std::vector<Count> as_source_ids(const Setting& setting) {
  std::vector<Count> ids;
  std::set<Count> seen;
  for (const Setting& item : setting.items()) {
    if (!seen.insert(ids.emplace_back(as_identifier(item, 48))).second)
      item.refuse(fmt::format("source_ids has {} twice", ids.back()));
  }
  if (ids.empty()) setting.expected("a number, or a list of them");
  return ids;
}

std::unique_ptr<Input> take_sets(const InputContext& context, const SetSettings& settings,
                                 std::function<std::unique_ptr<SetFormat>()> make_format) {
  return std::make_unique<SetInput>(context, settings, std::move(make_format));
}

}  // namespace spectrad
