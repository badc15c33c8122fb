// The settings of the output `capture`.
#pragma once

#include "daemon/io/file/file_target.hpp"

namespace spectrad {

struct CaptureTarget final : OutputTarget {
  std::filesystem::path path;  // Of the .sigmf-meta. Its name may have a {time}.
  Count before = 0;            // These three count samples.
  Count after = 0;
  Count event_delay = 0;
  FileLimit longest;
  FileLimit keep;
  Count most_files = 0;  // In each
  double period = 0;     // so many seconds of the stream.
  bool only_band = false;

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override { return "capture " + path.lexically_normal().native(); }
  std::string summary() const override;
  std::string warning() const override { return warn_unless_writable(path); }
  std::string refusal_of(const InputSignal& samples) const override;

  // A product behind a derived ring has its results later still than its events need.
  Count held_samples() const override { return before + 3 * event_delay; }
};

}  // namespace spectrad
