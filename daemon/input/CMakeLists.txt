spectrad_library(input
  SOURCES file_reader.cpp generator.cpp input.cpp intake.cpp playback.cpp tcp_input.cpp
  USES spectrad_engine spectrad_net)
set_source_files_properties(generator.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
