spectrad_library(plan
  SOURCES axes.cpp chain.cpp description.cpp plan.cpp program.cpp program_builder.cpp recipe.cpp
          reduction.cpp sample_format.cpp sizing.cpp slabs.cpp steps.cpp task.cpp text.cpp
          timestamp.cpp window.cpp
  USES fmt::fmt)
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
