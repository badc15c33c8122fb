spectrad_library(device
  SOURCES backend.cpp executor.cpp job_runner.cpp kernel_source.cpp loader.cpp pass_runner.cpp
          slab_copies.cpp
  USES spectrad_graph)
spectrad_embed(device kernel_prelude.text kernel_call.hpp kernel_prelude.inc)
