find_package(yaml-cpp REQUIRED)
spectrad_library(config
  SOURCES access.cpp address.cpp config.cpp input_settings.cpp npy_table.cpp
          observation_settings.cpp output_settings.cpp
          parameters.cpp product_settings.cpp review.cpp
          signal_settings.cpp stage_settings.cpp tuning.cpp watchdog_settings.cpp yaml.cpp
  USES spectrad_formats
  PRIVATE spectrad_stages yaml-cpp)
