spectrad_library(link
  SOURCES cache.cpp channel.cpp child_process.cpp descriptor.cpp numa.cpp plan_codec.cpp
          shared_memory.cpp
  USES spectrad_plan)
