# The unit names the program by its full path, which is known only when the prefix is.
install(CODE "
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/spectrad.service.in\"
                 \"${CMAKE_CURRENT_BINARY_DIR}/spectrad.service\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spectrad.service DESTINATION lib/systemd/system)
