spectrad_library(gpu SOURCES gpu_watch.cpp USES spectrad_engine PRIVATE nlohmann_json::nlohmann_json)

add_executable(spectrad-nvml nvml_main.cpp)
target_link_libraries(spectrad-nvml PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
install(TARGETS spectrad-nvml)
