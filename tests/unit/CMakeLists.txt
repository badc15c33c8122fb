# The folders here mirror those of the source.
find_package(GTest REQUIRED)
file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit-tests main.cpp ${tests})
target_link_libraries(unit-tests PRIVATE spectrad_stages_cpu spectrad_io GTest::gtest GTest::gmock)
# Of the service they need only its judge of health, and the rest is slow to build with sanitizers.
target_sources(unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/daemon/service/health.cpp)
target_include_directories(unit-tests PRIVATE . ${PROJECT_BINARY_DIR}/include/service ${PROJECT_BINARY_DIR}/include/gpu)
# They run in a moment, and take far longer to optimise.
target_compile_options(unit-tests PRIVATE -O0)
set_source_files_properties(daemon/engine/simulation_test.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
