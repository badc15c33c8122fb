# Writes the source file that defines build_mark(): a hash of all the source in a folder.
# Usage: cmake -DFOLDER=pipeline -DOUTPUT=build_mark.cpp -P build_mark.cmake
file(GLOB_RECURSE sources RELATIVE ${FOLDER}
     ${FOLDER}/*.?pp ${FOLDER}/*.h ${FOLDER}/*.cu ${FOLDER}/*.cuh ${FOLDER}/*.inc)
foreach(source ${sources})
  file(SHA256 ${FOLDER}/${source} hash)
  string(APPEND hashes "${hash} ${source}\n")
endforeach()
string(SHA256 mark "${hashes}")
file(WRITE ${OUTPUT}
     "namespace spectrad {\nconst char* build_mark() { return \"build-${mark}\"; }\n}\n")
