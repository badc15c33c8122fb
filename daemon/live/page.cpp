#include "daemon/live/page.hpp"

#include <nlohmann/json.hpp>

#include "daemon/log/log.hpp"

namespace spectrad {

HttpRoutes page_routes() {
  const std::map<std::string, std::string_view> files{
#include "page_files.inc"
  };
  const std::map<std::string, std::string> types{{".html", "text/html"},
                                                 {".css", "text/css"},
                                                 {".js", "text/javascript"},
                                                 {".svg", "image/svg+xml"}};
  HttpRoutes routes;
  for (const auto& [name, text] : files) {
    const HttpReply reply{200,
                          types.at(std::filesystem::path(name).extension()) + "; charset=utf-8",
                          std::string(text)};
    const bool is_page = name == "index.html";
    routes[is_page ? "/" : "/page/" + name] = {
        [reply](const HttpQuery& /*query*/) { return HttpReply(reply); },
        is_page ? HttpRoute::Kind::page : HttpRoute::Kind::asset};
  }
  return routes;
}

std::string page_state(const std::string& health, const std::vector<std::string>& products) {
  using Json = nlohmann::ordered_json;
  Json events = Json::array();
  for (const log::Event& event : log::recent_events()) {
    events.push_back(
        {{"time", event.time.iso()}, {"level", name_of(event.level)}, {"text", event.text}});
  }
  return fmt::format(R"({{"health":{},"products":{},"log":{}}})", health, Json(products).dump(),
                     events.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace spectrad
