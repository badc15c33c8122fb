# `run` builds the fuzzers itself, with Clang. This keeps their sources compiling, and linted.
foreach(name framed telescope)
  add_library(${name}-fuzzer OBJECT ${name}_fuzzer.cpp)
  target_link_libraries(${name}-fuzzer PRIVATE spectrad_io spectrad_stages)
endforeach()
