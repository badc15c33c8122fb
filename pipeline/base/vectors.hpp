// Marks a hot loop's function, so that it is also compiled for AVX2, and chosen when the program
// starts on a processor that has it.
#pragma once

// Clang cannot do this for templates. ThreadSanitizer is not yet set up when the choice is made.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPECTRAD_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define SPECTRAD_VECTORISED
#endif
