# For the loops over samples. Without errno to set and traps to keep, square roots and selections
# vectorise.
set(vectorising_options ${full_optimisation} -fno-math-errno -fno-trapping-math)

add_subdirectory(base)
add_subdirectory(graph)
add_subdirectory(link)
add_subdirectory(device)
add_subdirectory(cpu)
if(with_cuda)
  add_subdirectory(cuda)
endif()
add_subdirectory(stages)
add_subdirectory(worker)
