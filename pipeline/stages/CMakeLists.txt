# Each NAME is a file NAME.cpp or a folder NAME/, which defines stages::add_NAME. If a folder has
# kernels, its cpu.cpp and cuda.cu define stages::add_NAME_cpu and stages::add_NAME_cuda.
# `spectrad stages` keeps this order.
set(stages
  delay
  zoom
  window
  polyphase
  detrend
  tables
  kernel
  fft
  reshape
  power
  cross
  coherence
  reductions
  kurtosis
  excise
  fold
  histogram
  shift
  slice
  select
  sums
  rebin
  combine
  join
  weighting
  bands
  dedisperse
  quantize
  db
  above
  peaks
  detect
  pulses
)

# Writes a source that calls stages::add_NAME<suffix> for each of the names that follow.
function(write_table template output type suffix)
  foreach(name ${ARGN})
    string(APPEND declarations "void add_${name}${suffix}(${type}&);  // NOLINT(readability-redundant-declaration)\n")
    string(APPEND calls "    stages::add_${name}${suffix}(table);\n")
  endforeach()
  configure_file(${template} ${output} @ONLY)
endfunction()

foreach(name common ${stages})
  file(GLOB sources CONFIGURE_DEPENDS ${name}.cpp ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/cpu\\.cpp$")
  list(APPEND planning ${sources})
  file(GLOB has_kernels CONFIGURE_DEPENDS ${name}/cpu.cpp)
  if(has_kernels)
    list(APPEND with_kernels ${name})
  endif()
endforeach()

write_table(catalog.cpp.in catalog.cpp StageKinds "" ${stages})
spectrad_library(stages
  SOURCES ${planning} ${CMAKE_CURRENT_BINARY_DIR}/catalog.cpp
  USES spectrad_graph
  PRIVATE Boost::headers)
set_source_files_properties(detect/limit_watcher.cpp PROPERTIES COMPILE_OPTIONS ${full_optimisation})

set(device cpu)
write_table(routines.cpp.in cpu_routines.cpp RoutineKernels _cpu ${with_kernels})
list(TRANSFORM with_kernels APPEND /cpu.cpp OUTPUT_VARIABLE kernels)
spectrad_library(stages_cpu
  SOURCES ${kernels} ${CMAKE_CURRENT_BINARY_DIR}/cpu_routines.cpp
  USES spectrad_stages spectrad_cpu)
target_compile_options(spectrad_stages_cpu PRIVATE ${vectorising_options})

if(with_cuda)
  set(device cuda)
  write_table(routines.cpp.in cuda_routines.cpp RoutineKernels _cuda ${with_kernels})
  list(TRANSFORM with_kernels APPEND /cuda.cu OUTPUT_VARIABLE kernels)
  spectrad_library(stages_cuda
    SOURCES ${kernels} ${CMAKE_CURRENT_BINARY_DIR}/cuda_routines.cpp
    USES spectrad_stages spectrad_cuda
    PRIVATE CUDA::cudart_static CUDA::cufft)
  set_target_properties(spectrad_stages_cuda PROPERTIES UNITY_BUILD OFF)
  target_compile_options(spectrad_stages_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)
endif()
