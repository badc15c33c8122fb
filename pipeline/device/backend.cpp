#include "pipeline/device/backend.hpp"

#include <fmt/core.h>

#include "pipeline/base/text.hpp"

namespace spectrad {

Buffer Backend::allocate(Count bytes) {
  if (bytes == 0) return {};
  if (memory_cap_ && taken_ + bytes > *memory_cap_) {
    throw Refusal(fmt::format("needs at least {}, but device_memory is {}",
                              format_bytes(taken_ + bytes), format_bytes(*memory_cap_)));
  }
  std::byte* data = take(bytes);
  if (data == nullptr) {
    throw Refusal(fmt::format(
        "needs at least {}, which is more than the device has free; use a smaller frame or fewer "
        "channels",
        format_bytes(taken_ + bytes)));
  }
  taken_ += bytes;
  return {data, [this, bytes, release = releaser()](std::byte* taken) {
            release(taken);
            taken_ -= bytes;
          }};
}

void Backend::grow(Scratch& scratch, Count bytes) {
  if (bytes <= scratch.bytes) return;
  scratch = {};
  scratch = {allocate(bytes), bytes};
}

Buffer Backend::upload(std::span<const std::byte> bytes) {
  Buffer buffer = allocate(std::ssize(bytes));
  if (!bytes.empty()) copy_in(buffer.get(), bytes);
  return buffer;
}

Buffer Backend::upload_table(const std::vector<double>& values, Precision precision) {
  if (precision == Precision::dual) return upload(std::as_bytes(std::span(values)));
  const std::vector<float> narrowed(values.begin(), values.end());
  return upload(std::as_bytes(std::span(narrowed)));
}

}  // namespace spectrad
