// A small read-only HTTP server, and the client that `spectrad status` asks it with.
#pragma once

#include <functional>
#include <map>

#include "config/address.hpp"
#include "daemon/net/io_threads.hpp"

namespace spectrad {

struct HttpReply {
  unsigned status = 200;
  std::string content_type;
  std::string body;
};

using HttpRoutes = std::map<std::string, std::function<HttpReply()>>;

class HttpServer {
 public:
  virtual ~HttpServer() = default;
  virtual Address address() const = 0;
  virtual void start() = 0;
};

// Takes the port now, and throws Refusal if it cannot.
std::unique_ptr<HttpServer> make_http_server(const Address& address, HttpRoutes routes,
                                             EventLoop& loop);

HttpReply http_get(const Address& address, const std::string& path);

}  // namespace spectrad
