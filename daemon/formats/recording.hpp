// One segment of samples that can be read at any pace, such as a file's or a test signal's.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/weights.hpp"

namespace spectrad {

class Recording {
 public:
  virtual ~Recording() = default;

  virtual std::string name() const = 0;
  virtual std::optional<Count> size() const = 0;  // In bytes, where that is known.

  // None at the end. It returns soon even if nothing came, so that the caller can be stopped.
  virtual std::optional<Count> read(std::span<std::byte> room) = 0;

  // Only where the size is known.
  virtual void rewind() = 0;

  // What its file says of the place of its first sample.
  virtual std::optional<Timestamp> time() const { return std::nullopt; }
  virtual Count samples_missing_before() const { return 0; }

  // Its samples that stand in for lost ones, counted from its first and in the order of those.
  // There are any only with `FileOptions::flags_missing`.
  virtual std::vector<Missing> missing() const { return {}; }
};

}  // namespace spectrad
