// One connection to an MQTT broker, through libmosquitto. It is for one thread, which its calls may
// block. They throw std::runtime_error, and the session is then over.
#pragma once

#include <functional>

#include "daemon/io/mqtt/mqtt_settings.hpp"

struct mosquitto;

namespace spectrad {

class MqttSession {
 public:
  // The broker publishes `will` on `status_topic` if the connection breaks. `on_stored` is told
  // each message that the broker has taken.
  MqttSession(const MqttBroker& broker, const std::string& status_topic, std::string_view will,
              std::function<void(int id)> on_stored);

  bool is_accepted() const { return answer_ == 0; }

  // With QoS 1. Returns the message's id.
  int publish(const std::string& topic, std::string_view text, bool is_retained);

  void exchange();  // Sends and receives, and waits for a moment if there is nothing to do.
  void say_goodbye();

 private:
  void check(int code) const;

  std::function<void(int id)> on_stored_;
  std::optional<int> answer_;  // To the login.
  std::string library_error_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
};

}  // namespace spectrad
