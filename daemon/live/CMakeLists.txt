spectrad_library(live
  SOURCES page.cpp past.cpp picture.cpp view.cpp
  USES spectrad_http spectrad_io
  PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(picture.cpp PROPERTIES COMPILE_OPTIONS ${full_optimisation})

set(table "")
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*)
foreach(file ${files})
  spectrad_embed(live ${file}.text page/${file})
  string(APPEND table "{\"${file}\",\n#include \"${file}.text\"\n},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@table@" @ONLY)
