// Marks a hot loop's function, so that it is also compiled for AVX2, and chosen when the program
// starts on a processor that has it.
#pragma once

// Clang cannot do this for templates. ThreadSanitizer is not yet set up when the choice is made.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPECTRAD_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#define SPECTRAD_HAS_WIDE_VECTORS (__builtin_cpu_supports("x86-64-v3") != 0)
#else
#define SPECTRAD_VECTORISED
#define SPECTRAD_HAS_WIDE_VECTORS false
#endif

namespace spectrad {

// True if such functions run with vectors of eight floats.
inline bool has_wide_vectors() {
  return SPECTRAD_HAS_WIDE_VECTORS;
}

}  // namespace spectrad
