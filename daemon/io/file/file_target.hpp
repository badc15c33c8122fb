// The settings of the output `file`.
#pragma once

#include <chrono>

#include "config/transport.hpp"

namespace spectrad {

// The limits of `rotate` or of `keep`. The first that is passed counts.
struct FileLimit {
  std::optional<std::chrono::duration<double>> time;
  std::optional<Count> bytes;
  std::optional<Count> files;
};

struct FileTarget final : OutputTarget {
  std::filesystem::path path;  // Its name may have a {time}.
  Count bits = 0;              // Of a value, where the format has a choice.
  FileLimit rotate;
  FileLimit keep;
  bool replace = false;  // True to replace an existing file, and false to take the next free name.

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override { return "file " + path.lexically_normal().native(); }
  std::string summary() const override;
  std::string warning() const override;
};

OutputKind file_output_kind();

}  // namespace spectrad
