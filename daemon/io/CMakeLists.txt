# The transports, in the order in which messages list them.
spectrad_kind(tcp)
spectrad_kind(rtl_tcp USES tcp)
spectrad_kind(soapy)
spectrad_kind(zeromq PACKAGES libzmq)
spectrad_kind(vita49)
spectrad_kind(spead)
spectrad_kind(vdif)
spectrad_kind(nats PACKAGES libnats)
spectrad_kind(shared_memory)
spectrad_kind(file)
spectrad_kind(capture USES file)
spectrad_kind(metrics)
spectrad_kind(mqtt PACKAGES libmosquitto)
spectrad_kind(generator)

spectrad_kinds_library(io
  HEADER daemon/io/transports.hpp TYPE Kinds SUFFIX transport LIST all_transports
  USES spectrad_radio_link spectrad_engine spectrad_formats spectrad_net spectrad_producer
  PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(spectrad_io PRIVATE ${full_optimisation})
