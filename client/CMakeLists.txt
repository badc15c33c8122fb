add_library(spectrad_producer INTERFACE)
target_include_directories(spectrad_producer INTERFACE c)
install(FILES c/spectrad.h TYPE INCLUDE)
