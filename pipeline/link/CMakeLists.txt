# A worker is made of pipeline/ alone, so the build mark covers its messages, plans and arithmetic.
set(pipeline ${PROJECT_SOURCE_DIR}/pipeline)
file(GLOB_RECURSE marked CONFIGURE_DEPENDS ${pipeline}/*)
add_custom_command(OUTPUT build_mark.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${pipeline} -DOUTPUT=build_mark.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_mark.cmake
  DEPENDS ${marked})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/build_mark.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

spectrad_library(link
  SOURCES cache.cpp channel.cpp child_process.cpp descriptor.cpp greeting.cpp numa.cpp
          plan_codec.cpp shared_memory.cpp ${CMAKE_CURRENT_BINARY_DIR}/build_mark.cpp
  USES spectrad_graph)
