spectrad_library(control SOURCES control.cpp USES spectrad_net)
