spectrad_library(device SOURCES backend.cpp executor.cpp USES spectrad_plan)
