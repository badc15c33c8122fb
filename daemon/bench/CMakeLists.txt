spectrad_library(bench
  SOURCES bench.cpp frames.cpp peers.cpp pool.cpp recovery.cpp run.cpp sources.cpp streams.cpp
          workloads.cpp
  USES spectrad_cli
  PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(frames.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
spectrad_embed(bench cupy_peer.text cupy_peer.py)
spectrad_embed(bench peers.text peers.py)

add_executable(spectrad-bench main.cpp)
target_link_libraries(spectrad-bench PRIVATE spectrad_bench)
install(TARGETS spectrad-bench)
