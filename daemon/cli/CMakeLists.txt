find_package(CLI11 REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
spectrad_library(cli
  SOURCES bench.cpp check.cpp demo.cpp device_findings.cpp doctor.cpp flags.cpp framed_sender.cpp
          graph_table.cpp host_findings.cpp init.cpp man_page.cpp orders.cpp pool_sender.cpp process.cpp
          program.cpp radios.cpp reference.cpp send.cpp serve.cpp signals.cpp spectrum_plot.cpp
          starters.cpp status.cpp stripe.cpp summary.cpp systemd.cpp table.cpp tail.cpp wire_reader.cpp
  USES spectrad_control spectrad_service
  PRIVATE spectrad_stages nlohmann_json::nlohmann_json PkgConfig::systemd)
spectrad_embed(cli spectrad.1.in.text spectrad.1.in)

add_executable(spectrad main.cpp)
target_link_libraries(spectrad PRIVATE spectrad_cli CLI11::CLI11)
install(TARGETS spectrad)

# `spectrad init` points editors to this file, which lies at the same place beside bin/ when installed.
set(schema ${PROJECT_BINARY_DIR}/share/spectrad/schema.json)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/spectrad)
add_custom_command(OUTPUT ${schema} COMMAND spectrad schema > ${schema} DEPENDS spectrad)
add_custom_target(schema ALL DEPENDS ${schema})
install(FILES ${schema} DESTINATION share/spectrad)
