// Recordings whose samples are worked out from what a file stores, a batch at a time.
#pragma once

#include <cstring>
#include <functional>
#include <memory>

#include "daemon/formats/recording.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// Why a batch cannot be decoded. The reader gets it as a Refusal, after the recording's name.
class DecodingError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class DecodedRecording : public Recording {
 public:
  std::optional<Count> read(std::span<std::byte> room) final;
  void rewind() final;

 protected:
  // The next batch, which stays valid until the next call. Empty at the end.
  virtual std::span<const std::byte> decode() = 0;
  virtual void restart() = 0;

 private:
  std::span<const std::byte> unread_;
};

// Turns each block of `from_bytes` into one of `to_bytes`. `apply` gets several blocks at once.
struct Conversion {
  Count from_bytes = 1;
  Count to_bytes = 1;
  std::function<void(std::span<const std::byte> from, std::span<std::byte> to)> apply;
};

// `source` has a known size. Its bytes after the last whole block are left out.
std::shared_ptr<Recording> converted(std::shared_ptr<Recording> source, Conversion conversion);

// The conversion that calls `function` on each value.
template <class From, class Function>
Conversion each_value(Function function) {
  using To = std::invoke_result_t<Function, From>;
  return {sizeof(From), sizeof(To),
          [function](std::span<const std::byte> from, std::span<std::byte> to) {
            for (std::size_t index = 0; index < from.size() / sizeof(From); ++index) {
              From value;
              std::memcpy(&value, &from[index * sizeof(From)], sizeof(From));
              const To result = function(value);
              std::memcpy(&to[index * sizeof(To)], &result, sizeof(To));
            }
          }};
}

// To the signed `format`, from integers of its size and byte order that have mid-range for zero.
Conversion from_offset_binary(const SampleFormat& format);

// From IEEE's floats of 16 bits to rf32_le.
Conversion from_half_floats(bool big_endian);

}  // namespace spectrad
