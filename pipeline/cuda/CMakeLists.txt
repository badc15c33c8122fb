spectrad_library(cuda
  SOURCES check.cpp cuda_device.cpp cufft.cpp fold.cu fused.cpp inspect.cu nvrtc.cpp
          nvrtc_kernel.cpp primitives.cu probe.cpp resident.cpp spin.cu sweep.cu
  USES spectrad_device
  PRIVATE spectrad_link CUDA::cudart_static CUDA::cufft CUDA::nvrtc ${CMAKE_DL_LIBS})
set_source_files_properties(fold.cu inspect.cu primitives.cu spin.cu sweep.cu PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(spectrad_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)
spectrad_embed(cuda fused_kernels.text
  ../device/arithmetic.hpp ../device/unpacker.hpp fused_call.hpp fused_fft.inc
  fused_samples.inc fused_kernels.inc)
