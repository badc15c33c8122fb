#include "daemon/service/routes.hpp"

#include "daemon/live/page.hpp"
#include "daemon/service/metrics.hpp"
#include "daemon/service/service.hpp"

namespace spectrad {
namespace {

HttpReply look_at_product(const Service& service, const HttpQuery& query) {
  const std::string name = query.text("product");
  const std::size_t slash = name.find('/');
  const std::shared_ptr<const Deployment> deployment = service.deployment();
  const Deployment::Stream* stream = deployment->find(name.substr(0, slash));
  const std::optional<Count> product =
      stream != nullptr ? stream->config->find(name.substr(slash + 1)) : std::nullopt;
  if (!product) return {404, "text/plain", "There is no such product.\n"};
  return {200, "application/octet-stream", stream->views[*product]->look(query)};
}

HttpReply state_for_page(const Service& service) {
  std::vector<std::string> products;
  const std::shared_ptr<const Deployment> deployment = service.deployment();
  for (const StreamConfig& stream : deployment->config.streams) {
    for (const ProductConfig& product : stream.products)
      products.push_back(product.description.name());
  }
  return {200, "application/json", page_state(to_json(service.health()), products)};
}

}  // namespace

HttpRoutes routes_of(const Service& service) {
  HttpRoutes routes = page_routes();
  routes["/healthz"].reply = [&service](const HttpQuery& /*query*/) {
    const Health health = service.health();
    return HttpReply{health.serving() ? 200U : 503U, "application/json", to_json(health)};
  };
  routes["/metrics"].reply = [&service](const HttpQuery& /*query*/) {
    return HttpReply{200, "text/plain; version=0.0.4; charset=utf-8",
                     to_metrics(service.health(true))};
  };
  routes["/page/state"].reply = [&service](const HttpQuery& /*query*/) {
    return state_for_page(service);
  };
  routes["/page/rows"].reply = [&service](const HttpQuery& query) {
    return look_at_product(service, query);
  };
  return routes;
}

}  // namespace spectrad
