pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)
spectrad_library(nats
  SOURCES broker.cpp labels.cpp result_feed.cpp sorter.cpp
  USES spectrad_config spectrad_engine
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::nats)
