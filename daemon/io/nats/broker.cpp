// nats.c keeps the connection. JetStream is asked through its API of JSON, which unlike the
// library's own calls lets a pull stay open while the thread does other things.
#include "daemon/io/nats/broker.hpp"

#include <fmt/core.h>
#include <nats/nats.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "pipeline/base/text.hpp"

namespace spectrad::nats {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr const char* label_header = "Spectrad";
constexpr const char* consumer_name = "pool";
constexpr Count header_bytes = 4 * KiB;
constexpr auto api_timeout = 2s;
constexpr int id_is_in_process = 10158;  // An error of servers from 2.11, which nats.c 3.4 lacks.

std::int64_t milliseconds(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

std::int64_t nanoseconds(Duration duration) {
  return std::chrono::nanoseconds(duration).count();
}

void check(natsStatus status) {
  if (status == NATS_OK) return;
  if (status == NATS_TIMEOUT) throw Trouble("it does not answer");
  if (status == NATS_NO_RESPONDERS)
    throw Trouble("JetStream does not answer; it is not enabled, or has no leader");
  // The library's text begins with a place in its source.
  const char* last = nats_GetLastError(nullptr);
  const std::string text = last != nullptr ? last : natsStatus_GetText(status);
  const std::size_t start = text.starts_with('(') ? text.find("): ") + 3 : 0;
  throw Trouble(printable(text.substr(start)));
}

template <class Handle>
std::shared_ptr<Handle> owning(Handle* handle, void (*destroy)(Handle*)) {
  return {handle, destroy};
}

std::string header_of(natsMsg* message, const char* key) {
  const char* value = nullptr;
  return natsMsgHeader_Get(message, key, &value) == NATS_OK ? value : "";
}

using Headers = std::initializer_list<std::pair<const char*, const char*>>;

std::shared_ptr<natsMsg> make_message(const std::string& subject, std::string_view body,
                                      Headers headers, const char* reply = nullptr) {
  natsMsg* message = nullptr;
  check(
      natsMsg_Create(&message, subject.c_str(), reply, body.data(), static_cast<int>(body.size())));
  auto owner = owning(message, natsMsg_Destroy);
  for (const auto& [key, value] : headers) check(natsMsgHeader_Set(message, key, value));
  return owner;
}

Message wrap(const std::shared_ptr<natsMsg>& message) {
  const char* reply = natsMsg_GetReply(message.get());
  return {.owner = message,
          .body = {natsMsg_GetData(message.get()),
                   static_cast<std::size_t>(natsMsg_GetDataLength(message.get()))},
          .label = header_of(message.get(), label_header),
          .reply = reply != nullptr ? reply : ""};
}

void log_in(natsOptions* options, const BrokerConfig& config) {
  if (!config.user.empty())
    check(natsOptions_SetUserInfo(options, config.user.c_str(), config.password.c_str()));
  if (!config.token.empty()) check(natsOptions_SetToken(options, config.token.c_str()));
  if (!config.nkey.empty())
    check(natsOptions_SetNKeyFromSeed(options, config.nkey.c_str(), config.seed.c_str()));
  if (!config.credentials.empty())
    check(natsOptions_SetUserCredentialsFromFiles(options, config.credentials.c_str(), nullptr));
  if (config.uses_tls()) check(natsOptions_SetSecure(options, true));
  if (!config.ca.empty()) check(natsOptions_LoadCATrustedCertificates(options, config.ca.c_str()));
  if (!config.certificate.empty())
    check(
        natsOptions_LoadCertificatesChain(options, config.certificate.c_str(), config.key.c_str()));
}

std::shared_ptr<natsConnection> connect(const BrokerConfig& config) {
  natsOptions* options = nullptr;
  check(natsOptions_Create(&options));
  const auto owner = owning(options, natsOptions_Destroy);
  std::vector<const char*> servers;
  servers.reserve(config.servers.size());
  for (const std::string& server : config.servers) servers.push_back(server.c_str());
  check(natsOptions_SetServers(options, servers.data(), static_cast<int>(servers.size())));
  check(natsOptions_SetName(options, "spectrad"));
  check(natsOptions_SetSendAsap(options, true));
  check(natsOptions_SetPingInterval(options, milliseconds(5s)));
  check(natsOptions_SetWriteDeadline(options, milliseconds(10s)));
  check(natsOptions_SetMaxReconnect(options, -1));
  check(natsOptions_SetReconnectWait(options, milliseconds(500ms)));
  check(natsOptions_SetFailRequestsOnDisconnect(options, true));
  // Without a handler, the library prints.
  check(natsOptions_SetErrorHandler(
      options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));
  log_in(options, config);
  natsConnection* connection = nullptr;
  check(natsConnection_Connect(&connection, options));
  return owning(connection, natsConnection_Destroy);
}

std::uint64_t reconnections_of(natsConnection* connection) {
  natsStatistics* statistics = nullptr;
  check(natsStatistics_Create(&statistics));
  const auto owner = owning(statistics, natsStatistics_Destroy);
  std::uint64_t count = 0;
  check(natsConnection_GetStats(connection, statistics));
  check(natsStatistics_GetCounts(statistics, nullptr, nullptr, nullptr, nullptr, &count));
  return count;
}

Json parse_reply(natsMsg* reply) {
  Json json = Json::parse(std::string_view(natsMsg_GetData(reply), natsMsg_GetDataLength(reply)),
                          nullptr, false);
  if (!json.is_object()) throw Trouble("its answer is not JetStream's");
  if (!json.contains("error")) return json;
  throw Trouble(printable(json["error"].value("description", "")),
                json["error"].value("err_code", 0));
}

}  // namespace

bool Trouble::is_full() const {
  return code == JSStreamStoreFailedErr;
}

struct Broker::Connection {
  std::shared_ptr<natsConnection> handle;

  std::shared_ptr<natsMsg> request(const std::string& subject, std::string_view body,
                                   Duration timeout, Headers headers = {}) const {
    natsMsg* reply = nullptr;
    check(natsConnection_RequestMsg(
        &reply, handle.get(), make_message(subject, body, headers).get(), milliseconds(timeout)));
    return owning(reply, natsMsg_Destroy);
  }

  Json ask(const std::string& call, const Json& body = Json::object()) const {
    return parse_reply(
        request("$JS.API." + call, body.empty() ? "" : body.dump(), api_timeout).get());
  }

  // Null if the answer is one of those errors.
  Json ask_unless(std::initializer_list<int> codes, const std::string& call,
                  const Json& body = Json::object()) const try {
    return ask(call, body);
  } catch (const Trouble& trouble) {
    if (std::ranges::count(codes, trouble.code) == 0) throw;
    return nullptr;
  }
};

struct Broker::Puller::Subscription {
  std::shared_ptr<Connection> connection;
  std::string inbox = "_INBOX." + new_id();
  std::shared_ptr<natsSubscription> handle;
};

// A name may have dots, which would part a subject's words.
BrokerStream::BrokerStream(Kind its_kind, const std::string& stream, const std::string& product)
    : kind(its_kind) {
  subject = std::array{"spectrad.pieces", "spectrad.parts", "spectrad.results"}.at(
      static_cast<std::size_t>(kind));
  for (std::string word : {stream, product}) {
    std::ranges::replace(word, '.', '~');
    if (!word.empty()) subject += "." + word;
  }
  name = subject;
  std::ranges::replace(name, '.', '+');
}

Broker::Broker(BrokerConfig config) : config_(std::move(config)) {}

Broker::~Broker() = default;

std::shared_ptr<Broker> Broker::shared(const BrokerConfig& config) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<Broker>> brokers;
  const std::scoped_lock lock(mutex);
  std::erase_if(brokers, [](const auto& broker) { return broker.expired(); });
  for (const auto& known : brokers) {
    if (auto broker = known.lock(); broker && broker->config_ == config) return broker;
  }
  auto broker = std::make_shared<Broker>(config);
  brokers.push_back(broker);
  return broker;
}

// The library mends a connection that it has once had, but gives up on one that it is refused.
std::shared_ptr<Broker::Connection> Broker::connection() {
  const std::scoped_lock lock(mutex_);
  if (connection_ && natsConnection_IsClosed(connection_->handle.get())) connection_.reset();
  if (!connection_ && Clock::now() >= next_try_) {
    try {
      connection_ = std::make_shared<Connection>(Connection{connect(config_)});
    } catch (const Trouble& trouble) {
      failure_ = std::string("cannot connect: ") + trouble.what();
      next_try_ = Clock::now() + 500ms;
    }
  }
  if (!connection_) throw Trouble(failure_);
  if (natsConnection_IsReconnecting(connection_->handle.get()))
    throw Trouble("the connection is lost");
  return connection_;
}

Count Broker::part_bytes() {
  const Count most = natsConnection_GetMaxPayload(connection()->handle.get());
  if (most < 2 * header_bytes) throw Trouble("its max_payload is below 8 KiB");
  return std::min(most, MiB) - header_bytes;
}

std::optional<BrokerStreamFacts> Broker::look_at(const BrokerStream& broker_stream) {
  Json info = connection()->ask_unless({JSStreamNotFoundErr}, "STREAM.INFO." + broker_stream.name);
  if (info.is_null()) return std::nullopt;
  const Json& state = info["state"];
  return BrokerStreamFacts{info["config"].value("description", ""),
                           state.value("messages", Count{0}), state.value("first_seq", Count{0}),
                           state.value("last_seq", Count{0}),
                           info["config"].value("max_bytes", Count{0})};
}

bool Broker::holds(const BrokerStream& broker_stream, const std::string& subject) {
  return connection()
      ->ask("STREAM.INFO." + broker_stream.name, {{"subjects_filter", subject}})["state"]
      .contains("subjects");
}

Count Broker::provide(const BrokerStream& broker_stream, std::optional<Count> replicas, Count bytes,
                      const std::string& description) {
  if (const std::optional<BrokerStreamFacts> facts = look_at(broker_stream))
    return facts->most_bytes;
  using Kind = BrokerStream::Kind;
  Json settings{
      {"name", broker_stream.name},
      {"description", description},
      {"subjects", {broker_stream.subject + (broker_stream.kind == Kind::parts ? ".*" : "")}},
      {"retention", broker_stream.kind == Kind::queue ? "workqueue" : "limits"},
      {"discard", broker_stream.kind == Kind::results ? "old" : "new"},
      {"storage", "file"},
      {"allow_direct", broker_stream.kind != Kind::queue},
      {"max_bytes", bytes},
      {"num_replicas", replicas.value_or(3)}};
  try {
    connection()->ask_unless({JSStreamNameExistErr}, "STREAM.CREATE." + broker_stream.name,
                             settings);
  } catch (const Trouble& trouble) {
    if (replicas || trouble.code != JSStreamReplicasNotSupportedErr) {
      throw Trouble(fmt::format("cannot make {}, of {}: {}", broker_stream.name,
                                format_bytes(bytes), trouble.what()));
    }
    return provide(broker_stream, 1, bytes, description);
  }
  return bytes;
}

void Broker::describe(const BrokerStream& broker_stream, const std::string& description) {
  Json settings = connection()->ask("STREAM.INFO." + broker_stream.name)["config"];
  settings["description"] = description;
  connection()->ask("STREAM.UPDATE." + broker_stream.name, settings);
}

// A cluster notes an id before it stores the message, and meanwhile answers that id with no
// sequence. Servers 2.10.14 to 2.11 also keep the note when they refuse the message, so that its id
// is spoiled for two minutes. Only right after a refusal is it safe to take another id. At any
// other time an earlier try may still be on its way, and both would be stored.
Count Broker::Publisher::store(Broker& broker, const std::string& subject, const std::string& id,
                               const std::string& label, std::string_view body, Duration timeout) {
  if (id != id_) {
    id_ = id;
    suffix_.clear();
    was_refused_ = refused_together_.erase(id) > 0;
  }
  const std::shared_ptr<Connection> connection = broker.connection();
  const auto publish = [&]() -> Count {
    const std::string sent_id = id_ + suffix_;
    const std::shared_ptr<natsMsg> reply = connection->request(
        subject, body, timeout, {{"Nats-Msg-Id", sent_id.c_str()}, {label_header, label.c_str()}});
    try {
      return parse_reply(reply.get()).value("seq", Count{0});
    } catch (const Trouble& trouble) {
      if (trouble.code == id_is_in_process) return 0;
      was_refused_ = trouble.is_full();
      throw;
    }
  };
  const bool follows_refusal = std::exchange(was_refused_, false);
  Count sequence = publish();
  if (sequence == 0 && follows_refusal) {
    suffix_ = "-" + new_id();
    sequence = publish();
  }
  if (sequence == 0)
    throw Trouble("it has not confirmed a message yet, which can take it two minutes");
  return sequence;
}

// The server's order alone would not do: a full queue may refuse one message, and take the next.
Count Broker::Publisher::store_together(Broker& broker, const std::string& subject,
                                        std::span<const Draft> drafts, Count after,
                                        Duration timeout) {
  const std::shared_ptr<Connection> connection = broker.connection();
  const std::string inbox = "_INBOX." + new_id() + ".";
  natsSubscription* replies = nullptr;
  check(natsConnection_SubscribeSync(&replies, connection->handle.get(), (inbox + "*").c_str()));
  const auto owner = owning(replies, natsSubscription_Destroy);
  refused_together_.clear();
  for (Count index = 0; index < std::ssize(drafts); ++index) {
    const Draft& draft = drafts[index];
    const auto message =
        make_message(subject, draft.body,
                     {{"Nats-Msg-Id", draft.id.c_str()},
                      {"Nats-Expected-Last-Sequence", std::to_string(after + index).c_str()},
                      {label_header, draft.label.c_str()}},
                     (inbox + std::to_string(index)).c_str());
    check(natsConnection_PublishMsg(connection->handle.get(), message.get()));
  }
  std::vector<bool> confirmed(drafts.size());
  natsMsg* received = nullptr;
  for (std::size_t left = drafts.size();
       left > 0 && natsSubscription_NextMsg(&received, replies, milliseconds(timeout)) == NATS_OK;
       --left) {
    const auto reply = owning(received, natsMsg_Destroy);
    const std::size_t index =
        std::strtoull(natsMsg_GetSubject(received) + inbox.size(), nullptr, 10);
    if (index >= drafts.size()) continue;
    try {
      confirmed[index] = parse_reply(received).value("seq", Count{0}) > 0;
    } catch (const Trouble& trouble) {
      if (trouble.is_full() || trouble.code == JSStreamWrongLastSequenceErr)
        refused_together_.insert(drafts[index].id);
    }
  }
  return std::find(confirmed.begin(), confirmed.end(), false) - confirmed.begin();
}

std::optional<Message> Broker::get(const BrokerStream& broker_stream, const std::string& subject,
                                   Count sequence) {
  const Json wanted{{"seq", sequence}, {"next_by_subj", subject}};
  const std::shared_ptr<natsMsg> reply = connection()->request(
      "$JS.API.DIRECT.GET." + broker_stream.name, wanted.dump(), 2 * api_timeout);
  const std::string status = header_of(reply.get(), "Status");
  if (status == "404") return std::nullopt;
  if (!status.empty()) throw Trouble(printable(header_of(reply.get(), "Description")));
  Message message = wrap(reply);
  message.sequence = std::strtoll(header_of(reply.get(), "Nats-Sequence").c_str(), nullptr, 10);
  return message;
}

void Broker::purge(const BrokerStream& broker_stream, const std::string& subject) {
  connection()->ask("STREAM.PURGE." + broker_stream.name, {{"filter", subject}});
}

void Broker::provide_consumer(const BrokerStream& queue, Duration redeliver_after) {
  if (demand_on(queue)) return;
  const Json settings{{"durable_name", consumer_name},
                      {"ack_policy", "explicit"},
                      {"ack_wait", nanoseconds(redeliver_after)},
                      {"max_ack_pending", 10000},
                      {"max_waiting", 10000}};
  connection()->ask(fmt::format("CONSUMER.DURABLE.CREATE.{}.{}", queue.name, consumer_name),
                    {{"stream_name", queue.name}, {"config", settings}});
}

std::optional<Demand> Broker::demand_on(const BrokerStream& queue) {
  Json info =
      connection()->ask_unless({JSStreamNotFoundErr, JSConsumerNotFoundErr},
                               fmt::format("CONSUMER.INFO.{}.{}", queue.name, consumer_name));
  if (info.is_null()) return std::nullopt;
  return Demand{info["delivered"].value("stream_seq", Count{0}),
                info["delivered"].value("consumer_seq", Count{0}),
                info.value("num_ack_pending", Count{0}), info.value("num_waiting", Count{0})};
}

void Broker::answer(const Message& message, Answer answer) {
  const char* word = std::array{"+ACK", "-NAK", "+WPI"}.at(static_cast<std::size_t>(answer));
  check(natsConnection_PublishString(connection()->handle.get(), message.reply.c_str(), word));
}

std::optional<Message> Broker::Puller::next(Duration timeout, std::optional<Duration> asks_for) {
  const std::shared_ptr<Connection> connection = broker_.connection();
  if (!subscription_ || subscription_->connection != connection) {
    auto made = std::make_shared<Subscription>(Subscription{connection});
    natsSubscription* handle = nullptr;
    check(natsConnection_SubscribeSync(&handle, connection->handle.get(), made->inbox.c_str()));
    made->handle = owning(handle, natsSubscription_Destroy);
    subscription_ = std::move(made);
    asked_until_ = {};
  }
  // A server that has been away has forgotten the request.
  const std::uint64_t reconnections = reconnections_of(connection->handle.get());
  if (std::exchange(reconnections_, reconnections) != reconnections) asked_until_ = {};
  if (asks_for && Clock::now() >= asked_until_) {
    const std::string call =
        fmt::format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", queue_.name, consumer_name);
    const Json wanted{{"batch", 1}, {"expires", nanoseconds(*asks_for)}};
    check(natsConnection_PublishRequestString(connection->handle.get(), call.c_str(),
                                              subscription_->inbox.c_str(), wanted.dump().c_str()));
    asked_until_ = Clock::now() + *asks_for;
  }
  natsMsg* received = nullptr;
  const natsStatus status =
      natsSubscription_NextMsg(&received, subscription_->handle.get(), milliseconds(timeout));
  if (status == NATS_TIMEOUT) return std::nullopt;
  check(status);
  Message message = wrap(owning(received, natsMsg_Destroy));
  if (message.reply.empty()) return std::nullopt;  // The pull has expired, or its leader changed.
  jsMsgMetaData* facts = nullptr;
  check(natsMsg_GetMetaData(&facts, received));
  const auto owner = owning(facts, jsMsgMetaData_Destroy);
  message.sequence = static_cast<Count>(facts->Sequence.Stream);
  message.deliveries = static_cast<Count>(facts->NumDelivered);
  asked_until_ = {};
  return message;
}

std::string new_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace spectrad::nats
