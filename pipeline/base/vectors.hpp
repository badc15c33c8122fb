// Marks a hot loop's function, so that all that it calls is inlined and its loops can be
// vectorised. On x86-64 it is also compiled for AVX2, and that form is chosen at the start on a
// processor that has it. Every 64-bit Arm processor has NEON, so there one form is enough.
#pragma once

// Clang cannot clone templates. ThreadSanitizer is not yet set up when the choice is made.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPECTRAD_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#define SPECTRAD_HAS_WIDE_VECTORS (__builtin_cpu_supports("x86-64-v3") != 0)
#else
// It stays a function of its own, in which tests/arm/run looks for vector instructions.
#define SPECTRAD_VECTORISED __attribute__((noinline, flatten))
#define SPECTRAD_HAS_WIDE_VECTORS false
#endif

namespace spectrad {

// True if such functions run with vectors of eight floats.
inline bool has_wide_vectors() {
  return SPECTRAD_HAS_WIDE_VECTORS;
}

}  // namespace spectrad
