// `spectrad-radio`: runs one of SoapySDR's drivers for the daemon (link.hpp), or lists the radios.
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <SoapySDR/Logger.hpp>
#include <thread>

#include "daemon/radio/receiver.hpp"

namespace spectrad {
namespace {

using radio_link::Kind;
using radio_link::Record;

struct DaemonGone : std::exception {};

void send_record(Record record, std::span<const std::byte> bytes = {}) {
  record.bytes = static_cast<std::uint32_t>(bytes.size());
  for (std::span<const std::byte> rest :
       {std::span<const std::byte>(std::as_bytes(std::span(&record, 1))), bytes}) {
    while (!rest.empty()) {
      const ssize_t sent = TEMP_FAILURE_RETRY(
          ::send(radio_link::descriptor, rest.data(), rest.size(), MSG_NOSIGNAL));
      if (sent < 0) throw DaemonGone();
      rest = rest.subspan(sent);
    }
  }
}

void send_text(Kind kind, std::string_view text) {
  send_record({kind}, std::as_bytes(std::span(text)));
}

nlohmann::json receive_settings() {
  const auto receive = [](void* room, std::size_t bytes) {
    if (TEMP_FAILURE_RETRY(::recv(radio_link::descriptor, room, bytes, MSG_WAITALL)) !=
        static_cast<ssize_t>(bytes))
      throw DaemonGone();
  };
  Record record;
  receive(&record, sizeof(record));
  std::string text(record.bytes, '\0');
  receive(text.data(), text.size());
  return nlohmann::json::parse(text);
}

bool has_news(short events, int milliseconds) {
  pollfd link{radio_link::descriptor, events, 0};
  return TEMP_FAILURE_RETRY(::poll(&link, 1, milliseconds)) > 0;
}

// A driver that hangs must not keep the radio once the daemon has gone.
void end_with_the_daemon() {
  std::thread([] {
    has_news(POLLRDHUP, -1);
    std::this_thread::sleep_for(std::chrono::seconds(1));
    ::_exit(1);
  }).detach();
}

void serve_radio() {
  const nlohmann::json settings = receive_settings();
  SoapyReceiver receiver(settings);
  if (settings.at("wants_native") &&
      receiver.native_format() != settings.at("format").get<std::string>())
    return send_text(Kind::other_format, receiver.native_format());
  receiver.start(settings);
  send_record({Kind::done});
  while (true) {
    try {
      if (has_news(POLLIN, 0))
        send_record({.kind = Kind::done, .number = receiver.change(receive_settings())});
    } catch (const SettingRefused& refusal) {
      send_text(Kind::refused, refusal.what());
    }
    constexpr long patience_microseconds = 100'000;
    Record record{Kind::samples};
    if (const auto bytes = receiver.read(record, patience_microseconds); !bytes.empty())
      send_record(record, bytes);
  }
}

// A line for each: what to write behind `soapy:`, and its label.
void list_radios() {
  for (SoapySDR::Kwargs radio : SoapySDR::Device::enumerate()) {
    const std::string label = radio["label"];
    radio.erase("label");
    if (radio.contains("serial"))
      radio = {{"driver", radio["driver"]}, {"serial", radio["serial"]}};
    fmt::print("radio\t{}\t{}\n", SoapySDR::KwargsToString(radio), label);
  }
}

int run_radio(std::string_view command) try {
  SoapySDR::setLogLevel(SOAPY_SDR_WARNING);
  if (command == "list") {
    list_radios();
  } else if (command == "serve") {
    end_with_the_daemon();
    try {
      serve_radio();
    } catch (const SettingRefused& refusal) {
      send_text(Kind::refused, refusal.what());
    } catch (const DaemonGone&) {
      return 0;
    } catch (const std::exception& error) {
      send_text(Kind::failed, error.what());
    }
  } else {
    fmt::print(stderr, "This program is started by spectrad; see spectrad radios.\n");
    return 2;
  }
  return 0;
} catch (const std::exception&) {
  return 1;
}

}  // namespace
}  // namespace spectrad

int main(int count, char** arguments) {
  return spectrad::run_radio(count == 2 ? arguments[1] : "");
}
