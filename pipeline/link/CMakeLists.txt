spectrad_library(link
  SOURCES channel.cpp descriptor.cpp plan_codec.cpp shared_memory.cpp
  USES spectrad_plan)
