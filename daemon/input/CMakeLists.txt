spectrad_library(input
  SOURCES assembly.cpp framed_connection.cpp framed_input.cpp framed_session.cpp framing.cpp
          generator.cpp gnuradio_tags.cpp input.cpp intake.cpp playback.cpp rtl_tcp.cpp
          shared_memory_input.cpp tcp_input.cpp vita49_flow.cpp vita49_input.cpp
          vita49_order.cpp vita49_packet.cpp vita49_unpacker.cpp foreign_protocol.cpp
          zeromq_input.cpp forwarder.cpp nats_input.cpp
  USES spectrad_engine spectrad_nats spectrad_net spectrad_producer
  PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(generator.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
