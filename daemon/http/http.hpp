// A small read-only HTTP server, and the client that `spectrad status` asks it with.
#pragma once

#include <functional>
#include <map>

#include "config/config.hpp"
#include "daemon/net/io_threads.hpp"
#include "daemon/net/ports.hpp"

namespace spectrad {

struct HttpReply {
  unsigned status = 200;
  std::string content_type;
  std::string body;
};

// What follows the "?", as it was written. No value that is used needs an escape.
class HttpQuery {
 public:
  explicit HttpQuery(const std::string& query) : query_("&" + query + "&") {}

  std::string text(const std::string& key) const;  // Empty if it is not there.

  // Throws Refusal, which becomes a reply of 400.
  Count number(const std::string& key, Count by_default) const;

 private:
  std::string query_;
};

struct HttpRoute {
  enum class Kind {
    data,
    page,   // Without the token it is sent all the same, as a 401, so that it can ask for it.
    asset,  // The same for every daemon.
  };

  std::function<HttpReply(const HttpQuery&)> reply;
  Kind kind = Kind::data;
};

using HttpRoutes = std::map<std::string, HttpRoute>;

class HttpServer {
 public:
  virtual ~HttpServer() = default;
  virtual Address address() const = 0;
  virtual void start() = 0;
  virtual void revise(const HttpConfig& config) = 0;
  virtual void close() = 0;
};

std::unique_ptr<HttpServer> make_http_server(const HttpConfig& config,
                                             std::shared_ptr<const Port> port,
                                             const HttpRoutes& routes, EventLoop& loop);

HttpReply http_get(const Address& address, const std::string& path, const std::string& token);

}  // namespace spectrad
