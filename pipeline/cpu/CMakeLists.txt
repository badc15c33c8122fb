pkg_check_modules(fftw REQUIRED IMPORTED_TARGET GLOBAL fftw3 fftw3f)
spectrad_library(cpu
  SOURCES cpu_device.cpp fftw.cpp fused.cpp host_kernel.cpp inspect.cpp packed.cpp
          primitives.cpp sweep.cpp threaded_device.cpp vector_fft.cpp
  USES spectrad_device
  PRIVATE spectrad_link PkgConfig::fftw ${CMAKE_DL_LIBS})
set_source_files_properties(fused.cpp inspect.cpp packed.cpp primitives.cpp sweep.cpp vector_fft.cpp
  PROPERTIES COMPILE_OPTIONS "${vectorising_options}")
