find_package(CLI11 REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
spectrad_library(cli
  SOURCES bench.cpp bench_frames.cpp bench_peers.cpp bench_recovery.cpp bench_run.cpp
          bench_sources.cpp bench_streams.cpp bench_workloads.cpp check.cpp demo.cpp flags.cpp
          framed_sender.cpp man_page.cpp orders.cpp process.cpp send.cpp serve.cpp signals.cpp
          spectrum_plot.cpp status.cpp stripe.cpp summary.cpp systemd.cpp table.cpp tail.cpp
          wire_reader.cpp bench_pool.cpp pool_sender.cpp
  USES spectrad_control spectrad_service
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::systemd)

set_source_files_properties(bench_frames.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
spectrad_embed(cli bench_cupy.text bench_cupy.py)
spectrad_embed(cli bench_peers.text bench_peers.py)
spectrad_embed(cli spectrad.1.in.text spectrad.1.in)

add_executable(spectrad main.cpp)
target_link_libraries(spectrad PRIVATE spectrad_cli CLI11::CLI11)
install(TARGETS spectrad)
