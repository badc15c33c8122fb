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

Buffer Backend::upload(const DeviceTable& table, Precision precision) {
  Buffer buffer = allocate(table.device_bytes(precision));
  overwrite(buffer.get(), table, precision);
  return buffer;
}

void Backend::overwrite(std::byte* buffer, const DeviceTable& table, Precision precision) {
  if (table.device_bytes(precision) == 0) return;
  const std::vector<double>& values = *table.values;
  const auto copy = [&](const auto& stored) { copy_in(buffer, std::as_bytes(std::span(stored))); };
  if (table.storage == DeviceTable::Storage::uint32)
    return copy(std::vector<std::uint32_t>(values.begin(), values.end()));
  if (table.storage == DeviceTable::Storage::real && precision == Precision::single)
    return copy(std::vector<float>(values.begin(), values.end()));
  copy(values);
}

}  // namespace spectrad
