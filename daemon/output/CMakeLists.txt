spectrad_library(output
  SOURCES backlog.cpp file_output.cpp file_series.cpp file_writer.cpp listen_output.cpp npy_file.cpp output.cpp wire.cpp
  USES spectrad_engine spectrad_net
  PRIVATE nlohmann_json::nlohmann_json)
