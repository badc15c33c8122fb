pkg_check_modules(codecs REQUIRED IMPORTED_TARGET sndfile libtiff-4>=4.5 libarchive expat cairo)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
spectrad_library(formats
  SOURCES ${sources}
  USES spectrad_engine
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::codecs)
