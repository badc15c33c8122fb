spectrad_library(log
  SOURCES log.cpp stderr_queue.cpp
  USES spectrad_graph
  PRIVATE Threads::Threads nlohmann_json::nlohmann_json)
