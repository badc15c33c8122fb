// Takes packed samples out of their bytes. The sweeps and the fused kernels of both devices use it.
// This text is also compiled with the GPU's fused kernels, where there are no headers.
#pragma once

#ifdef __CUDACC_RTC__
#define SPECTRAD_HOST_DEVICE
#else
#include "pipeline/base/basics.hpp"
#endif

namespace spectrad {

// It serves numbers of 1, 2, 4, 8, 10 and 12 bits. With those widths, a sample touches the same
// number of bytes wherever it begins, so no byte is read that does not hold a part of it.
//
// Loops that have to be fast make it a constant, and its arithmetic then folds away. The GPU's
// general sweeps fill it in at run time, so that they hold one copy of the code for all widths.
struct Unpacker {
  int bits;   // Of one number.
  int parts;  // The numbers in a sample: 2 if it is complex.
  bool high_first;
  bool is_signed;

  SPECTRAD_HOST_DEVICE constexpr int sample_bits() const { return bits * parts; }

  // The bits of the sample that begins `bit` bits after `bytes`, as the lowest of a word.
  template <class Index>
  SPECTRAD_HOST_DEVICE constexpr unsigned sample_at(const unsigned char* bytes, Index bit) const {
    bytes += bit >> 3;
    const int count = (sample_bits() + 7) / 8;
    unsigned word = bytes[0];
    if (count > 1) word = high_first ? word << 8 | bytes[1] : word | unsigned{bytes[1]} << 8;
    if (count > 2) word = high_first ? word << 8 | bytes[2] : word | unsigned{bytes[2]} << 16;
    const int skipped = static_cast<int>(bit & 7);
    return word >> (high_first ? 8 * count - sample_bits() - skipped : skipped);
  }

  // The bits of one number, which are also its place in a table of levels. Part 0 is I, and 1 is Q.
  SPECTRAD_HOST_DEVICE constexpr unsigned code_of(unsigned sample, int part) const {
    return sample >> bits * (high_first ? parts - 1 - part : part) & ((1U << bits) - 1);
  }

  // Signed codes are two's complement.
  SPECTRAD_HOST_DEVICE constexpr int integer_of(unsigned code) const {
    const int sign = is_signed ? 1 << (bits - 1) : 0;
    return (static_cast<int>(code) ^ sign) - sign;
  }
};

}  // namespace spectrad
