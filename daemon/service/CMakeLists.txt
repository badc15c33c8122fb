spectrad_library(service
  SOURCES health.cpp health_json.cpp rate_log.cpp service.cpp trace.cpp
  USES spectrad_control spectrad_http spectrad_input spectrad_output
  PRIVATE nlohmann_json::nlohmann_json)
