spectrad_library(cuda
  SOURCES blas.cpp check.cpp correlator.cu
          cuda_device.cpp cufft.cpp deinterleave.cu fold.cu fused/kernels.cpp
          fused/shapes.cpp fused/text.cpp inspect.cu matrix_product.cu means.cu nvrtc.cpp
          nvrtc_kernel.cpp primitives.cu probe.cpp resident.cpp spin.cu sweep.cu
  USES spectrad_device
  PRIVATE spectrad_link CUDA::cudart_static CUDA::cufft CUDA::nvrtc ${CMAKE_DL_LIBS})
set_source_files_properties(correlator.cu deinterleave.cu fold.cu inspect.cu matrix_product.cu
  means.cu primitives.cu spin.cu sweep.cu
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(spectrad_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)
spectrad_embed(cuda fused_parts.text
  ../device/arithmetic.hpp ../device/unpacker.hpp fused/call.hpp fused/butterflies.inc
  fused/fft.inc fused/samples.inc fused/reader.inc fused/downconverter.inc
  fused/writers.inc)
foreach(kernel whole cluster two_passes)
  spectrad_embed(cuda fused_${kernel}.text fused/${kernel}.inc)
endforeach()
