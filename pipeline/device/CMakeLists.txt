spectrad_library(device
  SOURCES backend.cpp executor.cpp fusion.cpp kernel_source.cpp overflow_bound.cpp slab_copies.cpp
          underflow_checks.cpp
  USES spectrad_graph)
spectrad_embed(device kernel_prelude.text kernel_call.hpp kernel_prelude.inc)
