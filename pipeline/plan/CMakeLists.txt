spectrad_library(plan
  SOURCES chain.cpp description.cpp plan.cpp program_builder.cpp reduction.cpp sample_format.cpp
          sizing.cpp task.cpp text.cpp timestamp.cpp window.cpp
  USES fmt::fmt)
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
