#include "daemon/io/mqtt/session.hpp"

#include <mosquitto.h>

#include <stdexcept>

namespace spectrad {
namespace {

mosquitto* new_mqtt_client(void* owner) {
  static const int started = mosquitto_lib_init();
  mosquitto* client = started == MOSQ_ERR_SUCCESS ? mosquitto_new(nullptr, true, owner) : nullptr;
  if (client == nullptr) throw std::runtime_error("libmosquitto does not start");
  return client;
}

const char* unless_empty(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

}  // namespace

MqttSession::MqttSession(const MqttBroker& broker, const std::string& status_topic,
                         std::string_view will, std::function<void(int id)> on_stored)
    : on_stored_(std::move(on_stored)), client_(new_mqtt_client(this), mosquitto_destroy) {
  mosquitto* client = client_.get();
  mosquitto_connect_callback_set(client, [](mosquitto* /*client*/, void* self, int answer) {
    static_cast<MqttSession*>(self)->answer_ = answer;
  });
  mosquitto_publish_callback_set(client, [](mosquitto* /*client*/, void* self, int id) {
    static_cast<MqttSession*>(self)->on_stored_(id);
  });
  // Only the library's log says why TLS has failed.
  mosquitto_log_callback_set(client,
                             [](mosquitto* /*client*/, void* self, int level, const char* text) {
                               std::string& error = static_cast<MqttSession*>(self)->library_error_;
                               if (level == MOSQ_LOG_ERR && error.empty()) error = text;
                             });
  check(mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1));
  check(mosquitto_will_set(client, status_topic.c_str(), static_cast<int>(will.size()), will.data(),
                           1, true));
  check(
      mosquitto_username_pw_set(client, unless_empty(broker.user), unless_empty(broker.password)));
  if (broker.uses_tls) {
    check(mosquitto_tls_set(client, unless_empty(broker.ca),
                            broker.ca.empty() ? "/etc/ssl/certs" : nullptr,
                            unless_empty(broker.certificate), unless_empty(broker.key), nullptr));
  }
  constexpr int keep_alive_seconds = 15;
  check(mosquitto_connect(client, broker.address.host.c_str(), broker.address.port,
                          keep_alive_seconds));
}

void MqttSession::check(int code) const {
  if (answer_.value_or(0) != 0)
    throw std::runtime_error(mosquitto_connack_string(answer_.value_or(0)));
  if (code == MOSQ_ERR_SUCCESS) return;
  throw std::runtime_error(library_error_.empty() ? mosquitto_strerror(code) : library_error_);
}

int MqttSession::publish(const std::string& topic, std::string_view text, bool is_retained) {
  int id = 0;
  check(mosquitto_publish(client_.get(), &id, topic.c_str(), static_cast<int>(text.size()),
                          text.data(), 1, is_retained));
  return id;
}

void MqttSession::exchange() {
  constexpr int patience_ms = 50;
  check(mosquitto_loop(client_.get(), patience_ms, 1));
}

void MqttSession::say_goodbye() {
  mosquitto_disconnect(client_.get());
}

}  // namespace spectrad
