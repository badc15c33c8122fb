spectrad_library(net
  SOURCES asio_library.cpp client.cpp dialer.cpp hello.cpp io_threads.cpp listener.cpp
          local_socket.cpp ports.cpp tcp.cpp
  USES spectrad_config spectrad_link spectrad_log Boost::headers Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(spectrad_net PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_DISABLE_CO_AWAIT)
