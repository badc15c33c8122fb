// Unix sockets that carry whole messages, named by a path.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "pipeline/link/descriptor.hpp"

namespace spectrad {

// None, with errno set, if nothing listens there.
Descriptor connect_locally(const std::filesystem::path& path);

pid_t process_at(const Descriptor& socket);  // At its other end.

class LocalListener {
 public:
  // Throws Refusal if the path cannot be had.
  LocalListener(std::filesystem::path path, mode_t permissions);
  LocalListener(const LocalListener&) = delete;
  LocalListener& operator=(const LocalListener&) = delete;
  ~LocalListener();

  Descriptor accept() const;
  int descriptor() const { return socket_.get(); }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor socket_;
};

}  // namespace spectrad
