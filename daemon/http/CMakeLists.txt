spectrad_library(http SOURCES http.cpp USES spectrad_net)
