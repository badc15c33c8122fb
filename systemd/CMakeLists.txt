add_custom_command(OUTPUT spectrad.1.gz
  COMMAND spectrad --man-page > spectrad.1
  COMMAND gzip -9nf spectrad.1
  DEPENDS spectrad)
add_custom_target(man-page ALL DEPENDS spectrad.1.gz)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spectrad.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME spectrad)
install(FILES alerts.yml dashboard.json DESTINATION share/spectrad)
install(FILES spectrad.socket spectrad-nvidia.service DESTINATION lib/systemd/system)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ ${PROJECT_SOURCE_DIR}/config/examples
        DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)
install(CODE "
  cmake_policy(VERSION 3.25)
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  include(\"${CMAKE_CURRENT_SOURCE_DIR}/install.cmake\")")

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The spectrad project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "spectra from streams of samples, on GPUs or the CPU")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

set(debian ${CMAKE_CURRENT_SOURCE_DIR}/debian)
set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME spectrad)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION "The daemon, its commands, its worker for the CPU, and its units.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "init-system-helpers, passwd")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS "spectrad-cuda, spectrad-soapy, g++")
set(CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA
    ${debian}/conffiles ${debian}/postinst ${debian}/prerm ${debian}/postrm)

# CUDA comes from NVIDIA's packages, the distribution's or an installer, so none can be required.
set(cuda ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME spectrad-cuda)
set(CPACK_DEBIAN_CUDA_DESCRIPTION
    "The worker for NVIDIA GPUs. It needs the driver, and cuFFT, NVRTC and, for correlators, cuBLAS of CUDA ${CUDAToolkit_VERSION_MAJOR}.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "spectrad (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS "libcufft-${cuda}, cuda-nvrtc-${cuda}, libcublas-${cuda}")
set(CPACK_DEBIAN_CUDA_PACKAGE_CONTROL_EXTRA ${debian}/cuda/postinst)

set(CPACK_DEBIAN_SOAPY_PACKAGE_NAME spectrad-soapy)
set(CPACK_DEBIAN_SOAPY_DESCRIPTION "The input for any radio that SoapySDR has a driver for, and the unit's access to USB.")
set(CPACK_DEBIAN_SOAPY_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SOAPY_PACKAGE_DEPENDS "spectrad (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_SOAPY_PACKAGE_RECOMMENDS soapysdr-module-all)
set(CPACK_DEBIAN_SOAPY_PACKAGE_CONTROL_EXTRA ${debian}/soapy/postinst)
include(CPack)
