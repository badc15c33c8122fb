#include "daemon/http/http.hpp"

#include <list>

#include "daemon/net/client.hpp"
#include "daemon/net/tcp.hpp"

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

// One request for each connection: a health check needs no more, and none can linger.
class Server final : public HttpServer {
 public:
  Server(const Address& address, HttpRoutes routes, EventLoop& loop)
      : routes_(std::move(routes)), listener_(loop, address) {}

  Address address() const override { return listener_.address(); }

  void start() override {
    listener_.start(
        [this](Socket socket) { serve(std::make_shared<Exchange>(std::move(socket))); });
  }

 private:
  struct Exchange {
    explicit Exchange(Socket accepted)
        : socket(std::move(accepted)), deadline(socket.get_executor()) {}

    Socket socket;
    Timer deadline;
    boost::beast::flat_buffer buffer{16 * KiB};
    http::request<http::empty_body> request;
    http::response<http::string_body> response;
  };
  using ExchangePointer = std::shared_ptr<Exchange>;

  void serve(const ExchangePointer& exchange) {
    // The oldest makes way, so that idle connections cannot keep a health check out.
    if (exchanges_.size() == most_connections) close(ExchangePointer(exchanges_.front()));
    exchanges_.push_back(exchange);
    exchange->deadline.expires_after(exchange_timeout);
    exchange->deadline.async_wait(
        [this, exchange](const ErrorCode& /*error*/) { close(exchange); });
    http::async_read(exchange->socket, exchange->buffer, exchange->request,
                     [this, exchange](const ErrorCode& error, std::size_t /*bytes*/) {
                       respond(exchange, error ? HttpReply{400, "text/plain", "Bad request.\n"}
                                               : route(exchange->request));
                     });
  }

  HttpReply route(const http::request<http::empty_body>& request) const {
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return {405, "text/plain", "Only GET and HEAD are allowed.\n"};
    }
    const std::string target(request.target());
    const auto found = routes_.find(target.substr(0, target.find('?')));
    if (found != routes_.end()) return found->second();
    std::string known;
    for (const auto& [path, reply] : routes_) known += " " + path;
    return {404, "text/plain", "Not found. There is:" + known + "\n"};
  }

  void respond(const ExchangePointer& exchange, HttpReply reply) {
    auto& response = exchange->response;
    response.result(reply.status);
    response.set(http::field::content_type, reply.content_type);
    response.set(http::field::cache_control, "no-store");
    response.set(http::field::allow, "GET, HEAD");
    response.keep_alive(false);
    response.content_length(reply.body.size());
    if (exchange->request.method() != http::verb::head) response.body() = std::move(reply.body);
    http::async_write(
        exchange->socket, response,
        [this, exchange](const ErrorCode& /*error*/, std::size_t /*bytes*/) { close(exchange); });
  }

  void close(const ExchangePointer& exchange) {
    ErrorCode ignored;
    exchange->socket.close(ignored);
    exchange->deadline.cancel();
    exchanges_.remove(exchange);
  }

  HttpRoutes routes_;
  Listener listener_;
  std::list<ExchangePointer> exchanges_;
};

}  // namespace

std::unique_ptr<HttpServer> make_http_server(const Address& address, HttpRoutes routes,
                                             EventLoop& loop) {
  return std::make_unique<Server>(address, std::move(routes), loop);
}

HttpReply http_get(const Address& address, const std::string& path) {
  const Client client(address);
  const std::string request =
      fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", path, address.text());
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
