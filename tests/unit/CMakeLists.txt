find_package(GTest REQUIRED)
add_executable(unit-tests
  config_test.cpp dispatcher_test.cpp edges_test.cpp framed_test.cpp main.cpp plan_test.cpp
  pool_test.cpp ring_test.cpp simulation_test.cpp slab_test.cpp watchdog_test.cpp)
target_link_libraries(unit-tests
  PRIVATE spectrad_cpu spectrad_input spectrad_output GTest::gtest GTest::gmock)
# Of the service they need only its judge of health, and the rest is slow to build with sanitizers.
target_sources(unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/daemon/service/health.cpp)
target_include_directories(unit-tests PRIVATE ${PROJECT_BINARY_DIR}/include/service)
# They run in a moment, and take far longer to optimise.
target_compile_options(unit-tests PRIVATE -O0)
set_source_files_properties(simulation_test.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
