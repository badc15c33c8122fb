#include "daemon/http/http.hpp"

#include <list>

#include "daemon/http/guard.hpp"
#include "daemon/net/client.hpp"
#include "daemon/net/listener.hpp"
#include "pipeline/base/values.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace spectrad {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t most_connections = 256;
constexpr auto exchange_timeout = std::chrono::seconds(5);

// The page needs nothing from elsewhere, and no other site may frame it or embed its data.
constexpr std::array<std::pair<const char*, const char*>, 6> fixed_headers{
    {{"Allow", "GET, HEAD"},
     {"Cache-Control", "no-store"},
     {"Content-Security-Policy",
      "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
     {"Cross-Origin-Resource-Policy", "same-origin"},
     {"Referrer-Policy", "no-referrer"},
     {"X-Content-Type-Options", "nosniff"}}};

using Request = http::request<http::empty_body>;

class Server final : public HttpServer {
 public:
  Server(HttpConfig config, std::shared_ptr<const Port> port, const HttpRoutes& routes,
         EventLoop& loop)
      : config_(std::move(config)),
        routes_(routes),
        loop_(loop),
        listener_(loop, std::move(port), {config_.access.allow}) {}

  Address address() const override { return listener_.address(); }

  void start() override {
    asio::post(loop_,
               [this] { listener_.start([this](Socket socket) { admit(std::move(socket)); }); });
  }

  void revise(const HttpConfig& config) override {
    asio::post(loop_, [this, config] {
      config_ = config;
      const auto may_stay = listener_.restrict_to({config.access.allow});
      for (const ConnectionPointer& connection : std::list(connections_)) {
        if (!may_stay(ip_of(connection->socket))) close(connection);
      }
    });
  }

  void close() override {
    asio::post(loop_, [this] {
      listener_.close();
      for (const ConnectionPointer& connection : std::list(connections_)) close(connection);
    });
  }

 private:
  struct Connection {
    explicit Connection(Socket accepted)
        : socket(std::move(accepted)), deadline(socket.get_executor()) {}

    Socket socket;
    Timer deadline;
    boost::beast::flat_buffer buffer{16 * KiB};
    Request request;
    http::response<http::string_body> response;
  };
  using ConnectionPointer = std::shared_ptr<Connection>;

  void admit(Socket socket) {
    // The longest idle makes way, so that idle connections cannot keep a health check out.
    if (connections_.size() == most_connections) close(ConnectionPointer(connections_.front()));
    ErrorCode ignored;
    socket.set_option(Tcp::no_delay(true), ignored);
    await_request(std::make_shared<Connection>(std::move(socket)));
  }

  void await_request(const ConnectionPointer& connection) {
    connections_.remove(connection);
    connections_.push_back(connection);
    connection->deadline.expires_after(exchange_timeout);
    connection->deadline.async_wait([this, connection](const ErrorCode& error) {
      if (!error) close(connection);
    });
    http::async_read(connection->socket, connection->buffer, connection->request = {},
                     [this, connection](const ErrorCode& error, std::size_t /*bytes*/) {
                       if (error == http::error::end_of_stream || !connection->socket.is_open())
                         return close(connection);
                       if (error) connection->request.keep_alive(false);
                       respond(connection, error ? HttpReply{400, "text/plain", "Bad request.\n"}
                                                 : answer(connection->request));
                     });
  }

  HttpReply answer(const Request& request) const try {
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return {405, "text/plain", "Only GET and HEAD are allowed.\n"};
    }
    const std::string target(request.target());
    const std::size_t mark = std::min(target.find('?'), target.size());
    const auto found = routes_.find(target.substr(0, mark));
    if (found == routes_.end())
      return {404, "text/plain", "Not found. There is: / /healthz /metrics\n"};
    const HttpRoute& route = found->second;
    const std::optional<HttpReply> refusal = refusal_of(
        {std::string(request[http::field::authorization]), std::string(request[http::field::host]),
         route.kind == HttpRoute::Kind::data ? std::string(request["Sec-Fetch-Site"]) : ""},
        config_);
    if (refusal && (route.kind == HttpRoute::Kind::data || refusal->status != 401)) return *refusal;
    HttpReply reply = route.reply(HttpQuery(target.substr(std::min(mark + 1, target.size()))));
    if (refusal && route.kind == HttpRoute::Kind::page) reply.status = refusal->status;
    return reply;
  } catch (const Refusal& refusal) {
    return {400, "text/plain", std::string(refusal.what()) + "\n"};
  }

  void respond(const ConnectionPointer& connection, HttpReply reply) {
    auto& response = connection->response = {};
    response.version(connection->request.version());
    response.result(reply.status);
    response.set(http::field::content_type, reply.content_type);
    for (const auto& [name, value] : fixed_headers) response.set(name, value);
    if (reply.status == 401) response.set(http::field::www_authenticate, "Bearer");
    response.keep_alive(connection->request.keep_alive());
    response.content_length(reply.body.size());
    if (connection->request.method() != http::verb::head) response.body() = std::move(reply.body);
    http::async_write(connection->socket, response,
                      [this, connection](const ErrorCode& error, std::size_t /*bytes*/) {
                        const bool goes_on = !error && connection->socket.is_open() &&
                                             connection->response.keep_alive();
                        goes_on ? await_request(connection) : close(connection);
                      });
  }

  void close(const ConnectionPointer& connection) {
    ErrorCode ignored;
    connection->socket.close(ignored);
    connection->deadline.cancel();
    connections_.remove(connection);
  }

  HttpConfig config_;
  const HttpRoutes& routes_;
  EventLoop& loop_;
  Listener listener_;
  std::list<ConnectionPointer> connections_;
};

}  // namespace

std::string HttpQuery::text(const std::string& key) const {
  const std::size_t found = query_.find("&" + key + "=");
  if (found == std::string::npos) return {};
  const std::size_t start = found + key.size() + 2;
  return query_.substr(start, query_.find('&', start) - start);
}

Count HttpQuery::number(const std::string& key, Count by_default) const {
  const Setting setting{"the query", key, Setting::Kind::text, text(key)};
  return setting.text.empty() ? by_default : as_integer(setting, 0, Count{1} << 53);
}

std::unique_ptr<HttpServer> make_http_server(const HttpConfig& config,
                                             std::shared_ptr<const Port> port,
                                             const HttpRoutes& routes, EventLoop& loop) {
  return std::make_unique<Server>(config, std::move(port), routes, loop);
}

HttpReply http_get(const Address& address, const std::string& path, const std::string& token) {
  const Client client(address);
  const std::string request =
      fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{}\r\n", path,
                  token.empty() ? "" : "Authorization: Bearer " + token + "\r\n");
  client.send(std::as_bytes(std::span(request)));

  EventLoop loop;
  Socket socket(loop, Tcp::v4(), check_call(::dup(client.descriptor()), "read a reply"));
  boost::beast::flat_buffer buffer(64 * KiB);
  http::response<http::string_body> response;
  ErrorCode outcome = asio::error::timed_out;
  http::async_read(socket, buffer, response,
                   [&](const ErrorCode& error, std::size_t /*bytes*/) { outcome = error; });
  loop.run_for(exchange_timeout);
  if (outcome) {
    throw std::runtime_error(fmt::format("no HTTP reply from {} ({}); is it the \"http\" address?",
                                         address.text(), outcome.message()));
  }
  return {response.result_int(), std::string(response[http::field::content_type]),
          std::move(response.body())};
}

}  // namespace spectrad
