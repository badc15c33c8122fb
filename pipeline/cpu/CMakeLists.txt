pkg_check_modules(fftw REQUIRED IMPORTED_TARGET GLOBAL fftw3 fftw3f)
spectrad_library(cpu
  SOURCES cpu_device.cpp fftw.cpp sweep.cpp
  USES spectrad_device
  PRIVATE PkgConfig::fftw)
# Without errno to set and traps to keep, square roots and selections vectorise.
set_source_files_properties(sweep.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-math-errno;-fno-trapping-math")
