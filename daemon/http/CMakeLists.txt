spectrad_library(http SOURCES guard.cpp http.cpp USES spectrad_net)
