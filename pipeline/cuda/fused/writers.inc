// What a thread of a fused kernel does with its `count` bins of each frame of a strip. A writer has
// `take` for each frame and `finish` after the last. `bin_of(j)` is negative for a value that is not
// wanted.

constexpr int bins = real_input ? frame_size / 2 + 1 : frame_size;

template <class T>
INLINE T* target_row(const FusedCall& call, int index, int channel) {
  return static_cast<T*>(call.target) + (index * call.target_channels + channel) * bins;
}

INLINE float level_of(float2 z) {
  if (output == magnitudes) return spectrad::magnitude_of(z.x, z.y);
  // Rounding up does what `power_of` does, in two instructions.
  return keeps_tiny_powers ? __fmaf_ru(z.x, z.x, __fmul_ru(z.y, z.y)) : z.x * z.x + z.y * z.y;
}

template <int count>
struct StoringWriter {
  template <class BinOf>
  INLINE void take(const FusedCall& call, const Strip<sides>& strip, int turn, const float2 (&values)[count], BinOf bin_of) {
#pragma unroll
    for (int j = 0; j < count; ++j) {
      if (bin_of(j) < 0) continue;
      if (output == spectra) target_row<float2>(call, strip.first + turn, strip.row)[bin_of(j)] = values[j];
      if (output != spectra) target_row<float>(call, strip.first + turn, strip.row)[bin_of(j)] = level_of(values[j]);
    }
  }

  template <class BinOf>
  INLINE void finish(const FusedCall&, const Strip<sides>&, BinOf) const {}
};

// For an average, a maximum or a minimum.
template <int count>
struct FoldingWriter {
  INLINE FoldingWriter() {
#pragma unroll
    for (float& sum : sums) sum = reduction == minimum ? __int_as_float(0x7f800000) : 0;
  }

  template <class BinOf>
  INLINE void take(const FusedCall&, const Strip<sides>&, int, const float2 (&values)[count], BinOf) {
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const float2 z = values[j];
      const float value = level_of(z);
      if constexpr (reduction == average) {
        sums[j] = output == powers && !keeps_tiny_powers ? fmaf(z.x, z.x, fmaf(z.y, z.y, sums[j])) : sums[j] + value;
      } else {
        // As in `fold`, a value that has overflowed leaves a NaN for good.
        const bool replaces = reduction == maximum ? value > sums[j] : value < sums[j];
        sums[j] = fmaf(0, value, replaces ? value : sums[j]);
      }
    }
  }

  // Doubles that are not negative are ordered as their bits are, and above all that are. A NaN is
  // given the bits that win: the largest for a maximum, and negative ones for a minimum.
  template <class BinOf>
  INLINE void finish(const FusedCall& call, const Strip<sides>& strip, BinOf bin_of) const {
#pragma unroll
    for (int j = 0; j < count; ++j) {
      if (bin_of(j) < 0) continue;
      const long long bits = !isnan(sums[j]) ? __double_as_longlong(sums[j]) : reduction == maximum ? 0x7fffffffffffffff : -1;
      double* sum = target_row<double>(call, strip.group, strip.row) + bin_of(j);
      if (reduction == average) atomicAdd(sum, static_cast<double>(sums[j]));
      if (reduction == maximum) atomicMax(reinterpret_cast<long long*>(sum), bits);
      if (reduction == minimum) atomicMin(reinterpret_cast<long long*>(sum), bits);
    }
  }

  float sums[count];
};

// Squares of powers would leave the range of single precision, so these sums are kept in double.
template <int count>
struct MomentsWriter {
  template <class BinOf>
  INLINE void take(const FusedCall&, const Strip<sides>&, int, const float2 (&values)[count], BinOf) {
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const double value = level_of(values[j]);
      sums[j] = {sums[j].x + value, fma(value, value, sums[j].y)};
    }
  }

  template <class BinOf>
  INLINE void finish(const FusedCall& call, const Strip<sides>& strip, BinOf bin_of) const {
#pragma unroll
    for (int j = 0; j < count; ++j) {
      if (bin_of(j) < 0) continue;
      double2* pair = target_row<double2>(call, strip.group, strip.row) + bin_of(j);
      atomicAdd(&pair->x, sums[j].x);
      atomicAdd(&pair->y, sums[j].y);
    }
  }

  double2 sums[count] = {};
};

// For averaged products of two channels x and y. It sums |x|^2, |y|^2 and the two parts of
// conj(x) * y. Every real of the output is a combination of those four, which `crossing` gives.
template <int count>
struct CrossingWriter {
  template <class BinOf>
  INLINE void take(const FusedCall&, const Strip<sides>&, int turn, const float2 (&values)[count], BinOf) {
    if (turn % 2 == 0) {
#pragma unroll
      for (int j = 0; j < count; ++j) firsts[j] = values[j];
      return;
    }
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const float2 x = firsts[j];
      const float2 y = values[j];
      sums[j][0] = fmaf(x.x, x.x, fmaf(x.y, x.y, sums[j][0]));
      sums[j][1] = fmaf(y.x, y.x, fmaf(y.y, y.y, sums[j][1]));
      sums[j][2] += x.x * y.x + x.y * y.y;
      sums[j][3] += __fmul_rn(x.x, y.y) - __fmul_rn(x.y, y.x);  // Exactly 0 where x is y.
    }
  }

  template <class BinOf>
  INLINE void finish(const FusedCall& call, const Strip<sides>& strip, BinOf bin_of) const {
    constexpr int parts = crosses_to_complex ? 2 : 1;
    unrolled<crossed_reals>([&](auto real) {
      const long long row = strip.group * call.target_channels + (strip.row * crossed_reals + real) / parts;
      double* first = static_cast<double*>(call.target) + row * bins * parts + real % parts;
#pragma unroll
      for (int j = 0; j < count; ++j) {
        double value = 0;
        unrolled<4>([&](auto term) {
          constexpr int factor = crossing[decltype(real){}][term];
          if (factor != 0) value += factor * static_cast<double>(sums[j][term]);
        });
        if (bin_of(j) >= 0 && value != 0) atomicAdd(first + bin_of(j) * parts, value);
      }
    });
  }

  float2 firsts[count];
  float sums[count][4] = {};
};

template <int count>
INLINE auto make_writer() {
  if constexpr (crossed_reals > 0) {
    return CrossingWriter<count>{};
  } else if constexpr (reduction == moments) {
    return MomentsWriter<count>{};
  } else if constexpr (reduction == none) {
    return StoringWriter<count>{};
  } else {
    return FoldingWriter<count>{};
  }
}
