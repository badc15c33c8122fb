spectrad_library(graph
  SOURCES axis.cpp axis_state.cpp batches.cpp description.cpp fusion.cpp lowering.cpp lowering_reach.cpp lowering_reductions.cpp number_range.cpp
          overflow_bound.cpp pass_graph.cpp pieces.cpp plan.cpp planner.cpp primitives.cpp
          product_plan.cpp
          program.cpp program_builder.cpp range_faults.cpp recipe.cpp reduction.cpp
          sample_format.cpp signal.cpp sizing.cpp slabs.cpp task.cpp underflow_checks.cpp
          weights.cpp
  USES spectrad_base)
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS ${full_optimisation})
