find_package(nlohmann_json REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET sndfile libtiff-4>=4.5)
spectrad_library(files
  SOURCES dada.cpp mrc.cpp npy.cpp raw.cpp sample_file.cpp sigmf.cpp stored_file.cpp tar.cpp
          tiff.cpp wav.cpp
  USES spectrad_link
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::codecs)
