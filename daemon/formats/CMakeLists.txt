# The file formats. The first whose signature fits a file reads it, so the order matters.
spectrad_kind(npy)
spectrad_kind(sigmf)
spectrad_kind(compressed)
spectrad_kind(tiff PACKAGES libtiff-4>=4.5)
spectrad_kind(mrc)
spectrad_kind(dada)
spectrad_kind(sdriq)
spectrad_kind(sound PACKAGES sndfile)
spectrad_kind(filterbank)
spectrad_kind(guppi)
spectrad_kind(mark5b)
spectrad_kind(vdif)
spectrad_kind(vita49)
spectrad_kind(spead)
spectrad_kind(pcap USES vdif vita49 spead)
spectrad_kind(uvh5 PACKAGES hdf5>=1.10.7 erfa)
spectrad_kind(csv)
spectrad_kind(picture PACKAGES cairo)
spectrad_kind(events)
spectrad_kind(raw)
spectrad_kind(unsupported)

pkg_check_modules(containers REQUIRED IMPORTED_TARGET libarchive expat)
spectrad_kinds_library(formats
  HEADER daemon/formats/file_format.hpp TYPE FileFormat SUFFIX format LIST all_file_formats
  USES spectrad_link spectrad_log
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::containers)
target_compile_options(spectrad_formats PRIVATE ${full_optimisation})
