find_package(spdlog REQUIRED)
spectrad_library(log SOURCES log.cpp USES spectrad_plan PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
