pkg_check_modules(nats REQUIRED IMPORTED_TARGET libnats)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
spectrad_library(io
  SOURCES ${sources}
  USES spectrad_engine spectrad_formats spectrad_net spectrad_producer
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::nats PkgConfig::zmq)
set_source_files_properties(generator/generator.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
