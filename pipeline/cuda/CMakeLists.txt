spectrad_library(cuda
  SOURCES check.cpp cuda_device.cpp cufft.cpp nvrtc_kernel.cpp probe.cpp spin.cu sweep.cu
  USES spectrad_device
  PRIVATE CUDA::cudart_static CUDA::cufft CUDA::nvrtc ${CMAKE_DL_LIBS})
target_compile_options(spectrad_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)
