spectrad_library(output
  SOURCES backlog.cpp file_output.cpp file_series.cpp file_writer.cpp npy_file.cpp output.cpp
          tcp_output.cpp wire.cpp zeromq_output.cpp
  USES spectrad_engine spectrad_net
  PRIVATE nlohmann_json::nlohmann_json)
