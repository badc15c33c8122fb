find_package(nlohmann_json REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET sndfile libtiff-4>=4.5 libarchive expat)
spectrad_library(files
  SOURCES archive.cpp dada.cpp decoded.cpp file_list.cpp gnuradio_header.cpp key_values.cpp
          kinds.cpp mrc.cpp npy.cpp ome.cpp page_plan.cpp pipe.cpp portapack.cpp raw.cpp
          recorder_names.cpp sample_file.cpp sdriq.cpp sequence.cpp sigmf.cpp sigmf_json.cpp
          signatures.cpp sound.cpp sound_length.cpp stored_file.cpp tiff.cpp tiff_pages.cpp wav.cpp
          xml.cpp
  USES spectrad_link
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::codecs)
