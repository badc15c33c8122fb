find_package(CLI11 REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
spectrad_library(cli
  SOURCES bench.cpp check.cpp demo.cpp flags.cpp framed_sender.cpp graph_table.cpp man_page.cpp orders.cpp
          pool_sender.cpp process.cpp program.cpp radios.cpp reference.cpp send.cpp serve.cpp signals.cpp spectrum_plot.cpp
          status.cpp stripe.cpp summary.cpp systemd.cpp table.cpp tail.cpp wire_reader.cpp
  USES spectrad_control spectrad_service
  PRIVATE spectrad_stages nlohmann_json::nlohmann_json PkgConfig::systemd)
spectrad_embed(cli spectrad.1.in.text spectrad.1.in)

add_executable(spectrad main.cpp)
target_link_libraries(spectrad PRIVATE spectrad_cli CLI11::CLI11)
install(TARGETS spectrad)
