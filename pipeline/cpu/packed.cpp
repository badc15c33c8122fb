// The work has two steps, each a plain loop over a batch that stays in the first-level cache: the
// codes are taken out of their bytes, and then turned into values.
#include "pipeline/cpu/packed.hpp"

#include <algorithm>
#include <array>

#include "pipeline/base/vectors.hpp"

namespace spectrad {
namespace {

constexpr Count batch_samples = 512;

using CodeReader = void (*)(const unsigned char* bytes, Count first, Count step, Count count,
                            int parts, std::uint16_t* codes);

// I and Q follow each other as any two numbers do, so a complex sample is read as two real ones.
// `first` and `step` count numbers, and `count` samples.
template <int bits, bool high_first>
SPECTRAD_VECTORISED void read_codes(const unsigned char* __restrict bytes, Count first, Count step,
                                    Count count, int parts, std::uint16_t* __restrict codes) {
  const auto code_at = [](const unsigned char* from, Count number) {
    constexpr Unpacker unpacker{bits, 1, high_first, false};
    return static_cast<std::uint16_t>(unpacker.code_of(unpacker.sample_at(from, number * bits), 0));
  };
  if (step != parts) {
    for (int part = 0; part < parts; ++part) {
      for (Count index = 0; index < count; ++index)
        codes[index * parts + part] = code_at(bytes, first + index * step + part);
    }
    return;
  }
  // A group of numbers fills whole bytes, so every shift within it is a constant.
  constexpr Count group = 8 / std::gcd(bits, 8);
  const Count numbers = count * parts;
  const Count head = std::min(numbers, round_up(first, group) - first);
  const Count groups = (numbers - head) / group;
  for (Count index = 0; index < head; ++index) codes[index] = code_at(bytes, first + index);
  const unsigned char* __restrict aligned = bytes + (first + head) * bits / 8;
  for (Count index = 0; index < groups; ++index) {
    for (Count within = 0; within < group; ++within)
      codes[head + index * group + within] = code_at(aligned + index * (group * bits / 8), within);
  }
  for (Count index = head + groups * group; index < numbers; ++index)
    codes[index] = code_at(bytes, first + index);
}

template <bool high_first>
CodeReader code_reader_for(int bits) {
  switch (bits) {
    case 1: return read_codes<1, high_first>;
    case 2: return read_codes<2, high_first>;
    case 4: return read_codes<4, high_first>;
    case 10: return read_codes<10, high_first>;
    case 12: return read_codes<12, high_first>;
    default: return read_codes<8, true>;
  }
}

template <class Real>
SPECTRAD_VECTORISED void give_values(Unpacker unpacker, const double* __restrict levels,
                                     const std::uint16_t* __restrict codes, Count count,
                                     Real* __restrict values) {
  if (levels != nullptr) {
    for (Count index = 0; index < count; ++index)
      values[index] = static_cast<Real>(levels[codes[index]]);
    return;
  }
  for (Count index = 0; index < count; ++index)
    values[index] = static_cast<Real>(unpacker.integer_of(codes[index]));
}

}  // namespace

template <class Real>
void unpack_codes(const Source& source, Range samples, Count step, Real* values) {
  const Unpacker unpacker = unpacker_for(source.format);
  const int parts = unpacker.parts;
  const CodeReader read = unpacker.high_first ? code_reader_for<true>(unpacker.bits)
                                              : code_reader_for<false>(unpacker.bits);
  std::array<std::uint16_t, 2 * batch_samples> codes;
  for (Count done = 0; done < samples.count; done += batch_samples) {
    const Count count = std::min(batch_samples, samples.count - done);
    read(reinterpret_cast<const unsigned char*>(source.data), (samples.first + done * step) * parts,
         step * parts, count, parts, codes.data());
    give_values(unpacker, source.levels, codes.data(), count * parts, values + done * parts);
  }
}

template void unpack_codes(const Source&, Range, Count, float*);
template void unpack_codes(const Source&, Range, Count, double*);

}  // namespace spectrad
