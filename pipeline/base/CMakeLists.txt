spectrad_library(base
  SOURCES options.cpp setting.cpp text.cpp timestamp.cpp values.cpp
  USES fmt::fmt)
