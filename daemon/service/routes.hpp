// What the HTTP server answers.
#pragma once

#include "daemon/http/http.hpp"

namespace spectrad {

class Service;

HttpRoutes routes_of(const Service& service);

}  // namespace spectrad
