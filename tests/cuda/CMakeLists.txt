add_executable(compile-kernels compile_kernels.cpp)
target_link_libraries(compile-kernels PRIVATE spectrad_cuda CUDA::cudart_static CUDA::cufft)
