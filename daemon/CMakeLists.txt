find_package(nlohmann_json REQUIRED)
include(kinds.cmake)

foreach(folder log engine gpu formats net radio io http live control service cli bench)
  add_subdirectory(${folder})
endforeach()
