spectrad_library(graph
  SOURCES axes.cpp chain.cpp cross.cpp description.cpp detector.cpp false_alarms.cpp
          number_range.cpp pieces.cpp plan.cpp product_plan.cpp program.cpp program_builder.cpp
          range_faults.cpp recipe.cpp reduction.cpp sample_format.cpp scaling.cpp sizing.cpp slabs.cpp
          stage_order.cpp steps.cpp task.cpp window.cpp zoom.cpp
  USES spectrad_base
  PRIVATE Boost::headers)
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
