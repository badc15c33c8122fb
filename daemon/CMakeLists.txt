find_package(nlohmann_json REQUIRED)

foreach(folder log engine net nats input output http live control service cli)
  add_subdirectory(${folder})
endforeach()
