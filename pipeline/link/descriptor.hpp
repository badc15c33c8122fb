// Owns a file descriptor, and turns failed system calls into exceptions.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "pipeline/base/basics.hpp"

namespace spectrad {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Throws std::system_error with errno: "cannot <attempt>: <reason>".
[[noreturn]] void throw_errno(std::string_view attempt);

template <class Result>
Result check_call(Result result, std::string_view attempt) {
  if (result < 0) throw_errno(attempt);
  return result;
}

Descriptor memory_file(const char* name);

void write_at(const Descriptor& file, std::span<const std::byte> bytes, Count offset);

}  // namespace spectrad
