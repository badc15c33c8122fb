# `run` builds the fuzzer itself, with Clang. This keeps its source compiling, and linted.
add_library(framed-fuzzer OBJECT framed_fuzzer.cpp)
target_link_libraries(framed-fuzzer PRIVATE spectrad_io)
