// Asio's own functions, compiled once and not in every file that uses them.
#include <utility>  // Boost 1.74 relies on it without including it.

#include <boost/asio/impl/src.hpp>
