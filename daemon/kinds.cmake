# Builds a library whose folders are kinds of one thing, such as transports or file formats.
#
# The whole library is one target, because every further unity source would parse the same heavy
# headers again. So a script keeps the folders apart, where other libraries rely on include paths.

# Adds a folder to the list of kinds. USES names the other folders whose headers it may include, and
# PACKAGES the pkg-config modules that it needs.
macro(spectrad_kind name)
  cmake_parse_arguments(kind "" "" "USES;PACKAGES" ${ARGN})
  list(APPEND kinds ${name})
  list(APPEND kind_packages ${kind_PACKAGES})
  foreach(used ${name} ${kind_USES})
    list(APPEND kind_uses ${name}>${used})
  endforeach()
endmacro()

# Makes the library from the current folder and the kinds' folders. Each kind defines the function
# `TYPE NAME_SUFFIX()`. This generates `std::vector<TYPE> LIST()`, which calls them all in order.
# HEADER declares both TYPE and LIST.
function(spectrad_kinds_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;TYPE;SUFFIX;LIST" "USES;PRIVATE")
  list(TRANSFORM kinds APPEND "_${arg_SUFFIX}()" OUTPUT_VARIABLE calls)
  list(JOIN calls ", " calls)
  file(CONFIGURE OUTPUT ${arg_LIST}.cpp @ONLY CONTENT [[
#include "@arg_HEADER@"
namespace spectrad {
@arg_TYPE@ @calls@;  // NOLINT(readability-redundant-declaration)
std::vector<@arg_TYPE@> @arg_LIST@() { return {@calls@}; }
}  // namespace spectrad
]])

  list(TRANSFORM kinds APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${patterns})
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.hpp)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_kinds.cmake)
  add_custom_command(OUTPUT includes_checked VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} "-DALLOWED=${kind_uses}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch includes_checked
    DEPENDS ${sources} ${headers} ${script})

  pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET ${kind_packages})
  spectrad_library(${name}
    SOURCES ${sources} ${CMAKE_CURRENT_BINARY_DIR}/${arg_LIST}.cpp
    USES ${arg_USES}
    PRIVATE ${arg_PRIVATE} PkgConfig::${name}_packages)
  add_custom_target(${name}-includes DEPENDS includes_checked)
  add_dependencies(spectrad_${name} ${name}-includes)
endfunction()
