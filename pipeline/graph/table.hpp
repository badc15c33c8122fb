// Constants that a device needs beside the samples: a window, a table of gains, a list of channels.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

enum class Precision : std::uint8_t { single, dual };

constexpr Count real_bytes(Precision precision) {
  return precision == Precision::single ? 4 : 8;
}

// Plans are copied freely and a table can be large, so its numbers are shared and never change.
using Values = std::shared_ptr<const std::vector<double>>;

inline Values share(std::vector<double> numbers) {
  return std::make_shared<const std::vector<double>>(std::move(numbers));
}

struct DeviceTable {
  // The type that each number has in the device's memory.
  enum class Storage : std::uint8_t {
    real,    // float or double, as the product's precision is.
    dual,    // double.
    uint32,  // The numbers must be whole.
    host,    // It is not uploaded. Only a routine's code on the host reads it.
  };

  Values values;  // Null for no table. A complex number takes two.
  Storage storage = Storage::real;

  explicit operator bool() const { return values != nullptr; }
  Count size() const { return values ? std::ssize(*values) : 0; }
  Count device_bytes(Precision precision) const {
    if (storage == Storage::host) return 0;
    if (storage == Storage::real) return size() * real_bytes(precision);
    return size() * (storage == Storage::dual ? 8 : 4);
  }

  // Tables are equal if their numbers are.
  bool operator==(const DeviceTable& other) const {
    return storage == other.storage &&
           (values == other.values || (values && other.values && *values == *other.values));
  }
};

// An array as a user gives it in a file.
struct Array {
  std::vector<Count> shape;
  bool complex = false;
  DeviceTable table;  // In row-major order.

  bool operator==(const Array&) const = default;
};

}  // namespace spectrad
