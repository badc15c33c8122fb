spectrad_library(bench
  SOURCES answers.cpp bench.cpp bursts.cpp chains.cpp channeliser.cpp files.cpp frames.cpp packets.cpp peers.cpp
          pool.cpp rates.cpp reader.cpp recovery.cpp run.cpp sources.cpp streams.cpp workloads.cpp
  USES spectrad_cli
  PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(frames.cpp PROPERTIES COMPILE_OPTIONS ${full_optimisation})
spectrad_embed(bench arrays.text arrays.py)
spectrad_embed(bench cupy_peer.text cupy_peer.py)
spectrad_embed(bench peers.text peers.py)

add_executable(spectrad-bench main.cpp)
target_link_libraries(spectrad-bench PRIVATE spectrad_bench)
install(TARGETS spectrad-bench)
