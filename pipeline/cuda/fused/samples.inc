// How the fused kernels load stored samples. text.cpp defines either `UNPACKER`, for codes, or the
// type `Stored`, for numbers of whole bytes. Both give the same four names:
//
// `Samples` is a place in the input, and is added to and indexed as a pointer is. `samples_of` is
// the first place. Indexing loads a `Word`, and `unpack` makes a value of that, neither centred nor
// scaled.
using spectrad::FusedCall;

#ifdef UNPACKER

using Word = unsigned;

struct Samples {
  const unsigned char* bytes;
  unsigned bit;  // Within the first byte.

  INLINE Samples operator+(long long count) const {
    constexpr spectrad::Unpacker unpacker UNPACKER;
    const long long bits = count * unpacker.sample_bits();
    const unsigned odd_bits = bit + static_cast<unsigned>(bits & 7);
    return {bytes + (bits >> 3) + (odd_bits >> 3), odd_bits & 7};
  }

  // The whole bytes are kept apart, so that a constant index becomes the load's own offset.
  INLINE Word operator[](long long index) const {
    constexpr spectrad::Unpacker unpacker UNPACKER;
    const long long bits = index * unpacker.sample_bits();
    return unpacker.sample_at(bytes + (bits >> 3), bit + static_cast<unsigned>(bits & 7));
  }
};

INLINE Samples samples_of(const FusedCall& call) { return {static_cast<const unsigned char*>(call.samples), 0}; }

INLINE float2 unpack(Word word, const FusedCall& call) {
  constexpr spectrad::Unpacker unpacker UNPACKER;
  float parts[2] = {};
#pragma unroll
  for (int part = 0; part < unpacker.parts; ++part) {
    const unsigned code = unpacker.code_of(word, part);
    parts[part] = has_levels ? static_cast<float>(__ldg(call.levels + code)) : static_cast<float>(unpacker.integer_of(code));
  }
  return {parts[0], parts[1]};
}

#else

struct Int24 {
  unsigned char bytes[3];
  INLINE operator float() const {
    return static_cast<signed char>(bytes[2]) * 65536 + bytes[1] * 256 + bytes[0];
  }
};

// One sample as it lies in memory. Small ones travel as one word, and are taken apart late.
constexpr int sample_bytes = sizeof(Stored) * (real_samples ? 1 : 2);
template <int bytes> struct WordOf { struct Type { Stored parts[real_samples ? 1 : 2]; }; };
template <> struct WordOf<2> { using Type = unsigned short; };
template <> struct WordOf<4> { using Type = unsigned; };
template <> struct WordOf<8> { using Type = uint2; };
using Loaded = WordOf<sample_bytes>::Type;

template <class Type>
INLINE Type held(Type word) { return word; }

// The load has filled a whole register. Left to itself, the compiler would widen it once more.
INLINE unsigned held(unsigned short word) {
  unsigned wide = word;
  asm("" : "+r"(wide));
  return wide;
}

using Word = decltype(held(Loaded{}));

struct Samples {
  const Loaded* bytes;

  INLINE Samples operator+(long long count) const { return {bytes + count}; }
  INLINE Word operator[](long long index) const { return held(bytes[index]); }
};

INLINE Samples samples_of(const FusedCall& call) { return {static_cast<const Loaded*>(call.samples)}; }

INLINE unsigned widened(Word word) {
  unsigned wide = 0;
  memcpy(&wide, &word, sizeof(word) < 4 ? sizeof(word) : 4);
  return wide;
}

INLINE float2 unpack(Word word, const FusedCall&) {
  Stored parts[2] = {};
  memcpy(parts, &word, sample_bytes);
  if constexpr (big_endian) {
#pragma unroll
    for (Stored& part : parts) {
      unsigned char bytes[sizeof(Stored)];
      unsigned char turned[sizeof(Stored)];
      memcpy(bytes, &part, sizeof(part));
#pragma unroll
      for (int index = 0; index < sizeof(part); ++index) turned[index] = bytes[sizeof(part) - 1 - index];
      memcpy(&part, turned, sizeof(part));
    }
  }
  float2 value{static_cast<float>(parts[0]), static_cast<float>(parts[1])};
  // Bytes that are widened first convert on the ordinary units, and leave the special ones free.
  if constexpr (signed_bytes && !real_samples) {
    int x, y;
    asm("prmt.b32 %0, %1, 0, 0x8880;" : "=r"(x) : "r"(widened(word)));
    asm("prmt.b32 %0, %1, 0, 0x9991;" : "=r"(y) : "r"(widened(word)));
    value = {static_cast<float>(x), static_cast<float>(y)};
  }
  if (scrubs && !(isfinite(value.x) && isfinite(value.y))) value = {0, 0};
  return value;
}

#endif
