pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
spectrad_library(service
  SOURCES deployment.cpp device_keeper.cpp fit.cpp handover.cpp health.cpp health_json.cpp metrics.cpp
          parameter_changes.cpp rate_log.cpp retuner.cpp revising.cpp routes.cpp saved_graph.cpp
          service.cpp succession.cpp trace.cpp transition.cpp
  USES spectrad_gpu spectrad_http spectrad_io spectrad_live
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::prometheus)
target_compile_definitions(spectrad_service PUBLIC SPECTRAD_VERSION="${PROJECT_VERSION}")
