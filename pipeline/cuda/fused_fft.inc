// A power-of-two FFT by threads that each hold `radix` values in registers, and trade them through
// shared memory between stages (Stockham's order, so the output needs no sorting).
//
// A thread keeps its place from frame to frame, so its twiddles are worked out once and stay in
// registers. They are folded into the butterflies, which makes each six multiply-adds.
#define INLINE __device__ __forceinline__

INLINE float2 times(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

// exp(-2 pi i turns)
INLINE float2 phasor(float turns) {
  float2 result;
  sincospif(-2 * turns, &result.y, &result.x);
  return result;
}

// The same for up to half a turn in 64ths, which is a constant once loops are unrolled.
INLINE float2 fixed_phasor(int parts) {
  constexpr float cosines[17] = {
      1.0f,         0.995184727f, 0.980785280f, 0.956940336f, 0.923879533f, 0.881921264f,
      0.831469612f, 0.773010453f, 0.707106781f, 0.634393284f, 0.555570233f, 0.471396737f,
      0.382683432f, 0.290284677f, 0.195090322f, 0.098017140f, 0.0f};
  if (parts <= 16) return {cosines[parts], -cosines[16 - parts]};
  return {-cosines[32 - parts], -cosines[parts - 16]};
}

// Where a transform of n points has its twiddle k, of the first quarter turn.
INLINE constexpr int twiddle_place(int n, int k) { return n / 4 + k; }

template <int n>
INLINE void fill_twiddles(float shift, float2* twiddles) {
  const float2 first = twiddles[twiddle_place(n, 0)] = phasor(shift / n);
#pragma unroll
  for (int k = 1; k < n / 4; ++k) twiddles[twiddle_place(n, k)] = times(first, fixed_phasor(k * 64 / n));
  if constexpr (n > 2) fill_twiddles<n / 2>(shift, twiddles);
}

// out[k] = sum of in[j * stride] * exp(-2 pi i j (k + shift) / n). The shift is in the twiddles.
template <int n, int stride, bool shifted>
INLINE void butterflies(const float2* in, float2* out, const float2* twiddles) {
  if constexpr (n == 1) {
    out[0] = in[0];
  } else {
    butterflies<n / 2, 2 * stride, shifted>(in, out, twiddles);
    butterflies<n / 2, 2 * stride, shifted>(in + stride, out + n / 2, twiddles);
#pragma unroll
    for (int k = 0; k < n / 2; ++k) {
      const bool second_quarter = n > 2 && k >= n / 4;
      const int within = second_quarter ? k - n / 4 : k;
      const float2 a = out[k];
      float2 b = out[k + n / 2];
      if (second_quarter) b = {b.y, -b.x};
      if (!shifted && within == 0) {
        out[k] = {a.x + b.x, a.y + b.y};
        out[k + n / 2] = {a.x - b.x, a.y - b.y};
        continue;
      }
      const float2 w = shifted ? twiddles[twiddle_place(n, within)] : fixed_phasor(within * 64 / n);
      out[k] = {fmaf(w.x, b.x, fmaf(-w.y, b.y, a.x)), fmaf(w.x, b.y, fmaf(w.y, b.x, a.y))};
      out[k + n / 2] = {fmaf(2, a.x, -out[k].x), fmaf(2, a.y, -out[k].y)};
    }
  }
}

// Which of a block's transforms a thread works on, and its place among that one's threads.
struct Seat {
  int lane;
  int place;
};

// Before and after, a thread has the values at place + j * threads, for j below the radix.
template <int size, int radix, bool shifted, bool within_warp>
struct Fft {
  static constexpr int threads = size / radix;

  // A value of padding after each `radix`, and an odd distance between lanes, keep the threads of
  // a warp out of each other's banks.
  static constexpr int lane_values = (size + size / radix) | 1;
  static INLINE constexpr int padded(int index) { return index + index / radix; }

  // The stage that begins with transforms of `done` points.
  static constexpr int radix_after(int done) { return size / done < radix ? size / done : radix; }

  static INLINE void meet() { within_warp ? __syncwarp() : __syncthreads(); }

  // A thread may change seats after the first stage, which transposes a block's data for nothing.
  // The bins are those of a transform that is `shift` of a bin higher.
  INLINE Fft(float2* shared, Seat before, Seat after, float shift = 0)
      : first_memory(shared + before.lane * lane_values),
        memory(shared + after.lane * lane_values),
        first_place(before.place),
        place(after.place) {
    prepare<1, 0>(shift);
  }

  template <int done, int stage>
  INLINE void prepare(float shift) {
    constexpr int n = radix_after(done);
#pragma unroll
    for (int group = 0; group < radix / n; ++group) {
      const float own = (shift + (place + group * threads) % done) / done;
      fill_twiddles<n>(own, twiddles[stage] + group * n / 2);
    }
    if constexpr (done * n < size) prepare<done * n, stage + 1>(shift);
  }

  template <int done = 1, int stage = 0>
  INLINE void run(float2 (&values)[radix]) const {
    constexpr int n = radix_after(done);
    constexpr int groups = radix / n;
    float2 out[radix];
#pragma unroll
    for (int group = 0; group < groups; ++group) {
      butterflies<n, groups, (shifted || stage > 0)>(values + group, out + group * n,
                                                     twiddles[stage] + group * n / 2);
    }
    if constexpr (done * n == size) {
#pragma unroll
      for (int j = 0; j < radix; ++j) values[j] = out[j % groups * n + j / groups];
    } else {
      const int own = stage == 0 ? first_place : place;
      float2* first = (stage == 0 ? first_memory : memory) + padded(own / done * done * n + own % done);
      meet();
#pragma unroll
      for (int k = 0; k < radix; ++k) first[padded(k * done)] = out[k];
      meet();
#pragma unroll
      for (int j = 0; j < radix; ++j) values[j] = at(place, j * threads);
      run<done * n, stage + 1>(values);
    }
  }

  // Written so that the part that is known when compiling becomes the instruction's offset.
  INLINE float2& at(int own, int fixed) const {
    return threads % radix == 0 ? memory[padded(own) + padded(fixed)] : memory[own + padded(fixed)];
  }

  float2* first_memory;
  float2* memory;
  int first_place;
  int place;
  float2 twiddles[4][radix / 2];
};
