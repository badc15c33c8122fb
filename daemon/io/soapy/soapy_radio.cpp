#include "daemon/io/soapy/soapy_radio.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "daemon/log/log.hpp"
#include "daemon/radio/link.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {
namespace {

nlohmann::json as_radio_json(const RadioSettings& settings) {
  nlohmann::json json{{"automatic_gain", settings.has_automatic_gain}};
  if (settings.frequency) json["frequency"] = *settings.frequency;
  if (settings.gain) json["gain"] = *settings.gain;
  return json;
}

class SoapyRadio final : public Radio {
 public:
  SoapyRadio(const SoapySource& source, const SampleFormat& format, std::stop_token stop)
      : layout_{format, source.channels},
        change_patience_(std::chrono::seconds(3) + to_duration(source.settle)),
        stop_(std::move(stop)) {
    std::array<int, 2> ends{};
    check_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    link_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    const int log = log::stderr_for_children();
    process_.emplace(
        Command{{radio_program(), "serve"}},
        std::map<int, int>{
            {STDOUT_FILENO, log}, {STDERR_FILENO, log}, {radio_link::descriptor, theirs.get()}});
  }

  // It is given a moment to leave the radio in good order, and is then killed.
  ~SoapyRadio() override {
    link_ = {};
    constexpr auto patience = std::chrono::milliseconds(500);
    if (process_->ended_by(Clock::now() + patience)) return;
    process_->kill();
    process_->ended_by(Clock::now() + patience);
  }

  void start(const SoapySource& source, const RadioSettings& settings) {
    nlohmann::json json = as_radio_json(settings);
    json.update({{"device", source.device},
                 {"format", soapy_name_of(layout_.format)},
                 {"wants_native", source.wants_native_format},
                 {"sample_rate", source.sample_rate},
                 {"channels", source.channels},
                 {"settle", source.settle.count()},
                 {"settings", source.settings},
                 {"gains", settings.gain || settings.has_automatic_gain ? decltype(source.gains)()
                                                                        : source.gains}});
    if (source.antenna) json["antenna"] = *source.antenna;
    if (source.bandwidth) json["bandwidth"] = *source.bandwidth;
    if (source.ppm) json["ppm"] = *source.ppm;
    // Some radios load their firmware first.
    ask(json, std::chrono::seconds(60));
  }

  Block read() override {
    if (!hears_within(moment)) return {};
    const Record record = receive(Clock::now() + change_patience_);
    if (record.kind != Kind::samples)
      throw RadioError("its driver has answered what was not asked");
    return {bytes_, record.has_time != 0 ? std::optional(record.number) : std::nullopt,
            record.follows_overflow != 0};
  }

  Count set(const RadioSettings& settings) override {
    return ask(as_radio_json(settings), change_patience_);
  }

 private:
  using Kind = radio_link::Kind;
  using Record = radio_link::Record;

  static constexpr auto moment = std::chrono::milliseconds(100);

  // Returns the samples that have been passed over since the last answer that was no refusal.
  Count ask(const nlohmann::json& settings, Duration patience) {
    const std::string text =
        settings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    const Record head{Kind::settings, static_cast<std::uint32_t>(text.size())};
    const std::string message =
        std::string(reinterpret_cast<const char*>(&head), sizeof(head)) + text;
    ::send(link_.get(), message.data(), message.size(),
           MSG_NOSIGNAL | MSG_DONTWAIT);  // A failure shows in the answer.
    for (const Instant deadline = Clock::now() + patience;;
         passed_over_ += layout_.samples_in(std::ssize(bytes_))) {
      const Record record = receive(deadline);
      if (record.kind == Kind::refused) throw Refusal(text_of_record());
      if (record.kind == Kind::done) return std::exchange(passed_over_, 0) + record.number;
      if (record.kind != Kind::other_format) continue;
      for (const Scalar scalar : {Scalar::i8, Scalar::u8, Scalar::i16, Scalar::f32}) {
        if (soapy_name_of({scalar, true}) == text_of_record()) throw OtherNativeFormat(scalar);
      }
    }
  }

  std::string text_of_record() const {
    return printable(
        {reinterpret_cast<const char*>(bytes_.data()), std::min<std::size_t>(bytes_.size(), KiB)});
  }

  Record receive(Instant deadline) {
    Record record;
    fill(std::as_writable_bytes(std::span(&record, 1)), deadline);
    if (record.bytes > radio_link::most_bytes ||
        (record.kind == Kind::samples && record.bytes % layout_.granule_bytes() != 0))
      throw RadioError("its driver sends nonsense");
    bytes_.resize(record.bytes);
    fill(bytes_, deadline);
    if (record.kind == Kind::failed) throw RadioError(text_of_record());
    return record;
  }

  bool hears_within(std::chrono::milliseconds patience) const {
    if (stop_.stop_requested()) throw RadioError("it is stopping");
    pollfd link{link_.get(), POLLIN, 0};
    return ::poll(&link, 1, static_cast<int>(patience.count())) > 0;
  }

  void fill(std::span<std::byte> room, Instant deadline) {
    while (!room.empty()) {
      if (Clock::now() > deadline) throw RadioError("its driver hangs");
      if (!hears_within(moment)) continue;
      const Count count = ::recv(link_.get(), room.data(), room.size(), 0);
      if (count <= 0)
        throw RadioError("its driver " + (process_->ended_by(Clock::now() + std::chrono::seconds(1))
                                              ? process_->fate()
                                              : "has gone"));
      room = room.subspan(count);
    }
  }

  const SampleLayout layout_;
  const Duration change_patience_;
  const std::stop_token stop_;
  Descriptor link_;
  std::optional<ChildProcess> process_;
  std::vector<std::byte> bytes_;  // Of the last record.
  Count passed_over_ = 0;
};

}  // namespace

std::unique_ptr<Radio> open_soapy_radio(const SoapySource& source, const SampleFormat& format,
                                        const RadioSettings& settings, std::stop_token stop) {
  auto radio = std::make_unique<SoapyRadio>(source, format, std::move(stop));
  radio->start(source, settings);
  return radio;
}

}  // namespace spectrad
