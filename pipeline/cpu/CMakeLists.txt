pkg_check_modules(fftw REQUIRED IMPORTED_TARGET GLOBAL fftw3 fftw3f)
spectrad_library(cpu
  SOURCES cpu_device.cpp fftw.cpp fused.cpp host_kernel.cpp inspect.cpp marks.cpp sweep.cpp
          threaded_device.cpp zoom.cpp
  USES spectrad_device
  PRIVATE spectrad_link PkgConfig::fftw ${CMAKE_DL_LIBS})
# Without errno to set and traps to keep, square roots and selections vectorise.
set_source_files_properties(fused.cpp inspect.cpp marks.cpp sweep.cpp zoom.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-math-errno;-fno-trapping-math")
