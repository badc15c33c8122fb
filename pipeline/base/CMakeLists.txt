spectrad_library(base
  SOURCES options.cpp parallel.cpp setting.cpp text.cpp timestamp.cpp values.cpp
  USES fmt::fmt Threads::Threads)
