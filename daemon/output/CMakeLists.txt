pkg_check_modules(cairo REQUIRED IMPORTED_TARGET cairo)
spectrad_library(output
  SOURCES backlog.cpp disk_thread.cpp file_output.cpp file_repair.cpp file_series.cpp
          file_writer.cpp folder_index.cpp growing_file.cpp loan.cpp output.cpp result_file.cpp
          tcp_output.cpp nats_output.cpp parcels.cpp unbroken_write.cpp wire.cpp zeromq_output.cpp
          formats/canvas.cpp formats/encoding.cpp formats/filterbank.cpp formats/npy.cpp
          formats/overview.cpp formats/picture.cpp formats/rtl_power.cpp formats/spectra.cpp
  USES spectrad_engine spectrad_nats spectrad_net
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::cairo)
