spectrad_library(control SOURCES control.cpp USES spectrad_link Threads::Threads)
