find_package(Boost 1.74 REQUIRED CONFIG)
spectrad_library(net
  SOURCES asio_library.cpp client.cpp dialer.cpp io_threads.cpp local_socket.cpp tcp.cpp
  USES spectrad_config spectrad_link spectrad_log Boost::headers Threads::Threads)
target_compile_definitions(spectrad_net PUBLIC BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_DISABLE_CO_AWAIT)
