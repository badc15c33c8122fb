spectrad_library(link
  SOURCES channel.cpp child_process.cpp descriptor.cpp plan_codec.cpp shared_memory.cpp
  USES spectrad_plan)
