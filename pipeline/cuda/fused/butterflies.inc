// Transforms of a few points, which one thread does in its registers. Their sizes have the factors
// 2, 3 and 5. Twiddles are folded into the butterflies of 2, which makes each six multiply-adds.
#define INLINE __device__ __forceinline__

template <int number>
struct Constant {
  constexpr operator int() const { return number; }
};

// A loop whose index is a constant, and so can be an argument of a template.
template <int end, int first = 0, class Body>
INLINE void unrolled(Body body) {
  if constexpr (end - first == 1) {
    body(Constant<first>{});
  } else if constexpr (end > first) {
    unrolled<(first + end) / 2, first>(body);
    unrolled<end, (first + end) / 2>(body);
  }
}

INLINE float2 times(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
INLINE float2 plus(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
INLINE float2 minus(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
INLINE float2 plus_scaled(float2 a, float factor, float2 b) { return {fmaf(factor, b.x, a.x), fmaf(factor, b.y, a.y)}; }
INLINE float2 times_minus_i(float2 a) { return {a.y, -a.x}; }

// exp(-2 pi i turns)
INLINE float2 phasor(float turns) {
  float2 result;
  sincospif(-2 * turns, &result.y, &result.x);
  return result;
}

// The same for k / n turns, by its Taylor series, which the compiler can work out.
constexpr float2 fixed_phasor(int k, int n) {
  const double angle = -6.283185307179586 * (k % n) / n;
  double parts[2] = {};
  double term = 1;
  for (int power = 0; power < 40; term *= angle / ++power) parts[power % 2] += power % 4 < 2 ? term : -term;
  return {static_cast<float>(parts[0]), static_cast<float>(parts[1])};
}

// value * exp(-2 pi i k / n)
template <int k, int n>
INLINE float2 turned(float2 value) {
  constexpr float2 turn = fixed_phasor(k, n);
  return k % n == 0 ? value : 4 * k == n ? times_minus_i(value) : times(value, turn);
}

constexpr int least_factor(int n) { return n % 2 == 0 ? 2 : n % 3 == 0 ? 3 : 5; }

// A transform of n points needs so many seeds. Each twiddle is one of them times a constant.
constexpr int seed_count(int n) { return n == 1 ? 0 : least_factor(n) - 1 + seed_count(n / least_factor(n)); }

template <int n>
INLINE void fill_seeds(float shift, float2* seeds) {
  if constexpr (n > 1) {
    constexpr int factor = least_factor(n);
#pragma unroll
    for (int part = 1; part < factor; ++part) seeds[part - 1] = phasor(shift * part / n);
    fill_seeds<n / factor>(shift, seeds + factor - 1);
  }
}

INLINE void transform_in_place(float2 (&x)[3]) {
  constexpr float2 turn = fixed_phasor(1, 3);
  const float2 sum = plus(x[1], x[2]);
  const float2 even = plus_scaled(x[0], turn.x, sum);
  const float2 odd = times_minus_i(minus(x[1], x[2]));
  x[0] = plus(x[0], sum);
  x[1] = plus_scaled(even, -turn.y, odd);
  x[2] = plus_scaled(even, turn.y, odd);
}

INLINE void transform_in_place(float2 (&x)[5]) {
  const float2 first = x[0];
  const float2 sums[2] = {plus(x[1], x[4]), plus(x[2], x[3])};
  const float2 differences[2] = {times_minus_i(minus(x[1], x[4])), times_minus_i(minus(x[2], x[3]))};
  x[0] = plus(first, plus(sums[0], sums[1]));
  unrolled<3, 1>([&](auto k) {
    constexpr float2 once = fixed_phasor(k, 5);
    constexpr float2 twice = fixed_phasor(2 * k, 5);
    const float2 even = plus_scaled(plus_scaled(first, once.x, sums[0]), twice.x, sums[1]);
    const float2 odd = plus_scaled(differences[0], twice.y / once.y, differences[1]);
    x[k] = plus_scaled(even, -once.y, odd);
    x[5 - k] = plus_scaled(even, once.y, odd);
  });
}

// Makes bins k and k + n / 2 of a transform from bin k of each of its two halves.
template <int k, int n, bool shifted>
INLINE void join_two(float2* out, const float2* seeds) {
  constexpr bool in_second_quarter = n % 4 == 0 && k >= n / 4;
  constexpr int within = in_second_quarter ? k - n / 4 : k;
  const float2 a = out[k];
  const float2 b = in_second_quarter ? times_minus_i(out[k + n / 2]) : out[k + n / 2];
  if constexpr (!shifted && within == 0) {
    out[k] = plus(a, b);
    out[k + n / 2] = minus(a, b);
  } else {
    constexpr float2 fixed = fixed_phasor(within, n);
    const float2 w = shifted ? turned<within, n>(seeds[0]) : fixed;
    out[k] = {fmaf(w.x, b.x, fmaf(-w.y, b.y, a.x)), fmaf(w.x, b.y, fmaf(w.y, b.x, a.y))};
    out[k + n / 2] = {fmaf(2, a.x, -out[k].x), fmaf(2, a.y, -out[k].y)};
  }
}

// The same for three or five parts.
template <int k, int n, int factor, bool shifted>
INLINE void join_several(float2* out, const float2* seeds) {
  constexpr int length = n / factor;
  float2 x[factor] = {out[k]};
  unrolled<factor, 1>([&](auto part) {
    const float2 value = out[k + part * length];
    x[part] = shifted ? times(value, turned<k * part, n>(seeds[part - 1])) : turned<k * part, n>(value);
  });
  transform_in_place(x);
#pragma unroll
  for (int part = 0; part < factor; ++part) out[k + part * length] = x[part];
}

// out[k] = sum of in[j * stride] * exp(-2 pi i j (k + shift) / n). The shift is in the seeds.
template <int n, int stride, bool shifted>
INLINE void butterflies(const float2* in, float2* out, const float2* seeds) {
  if constexpr (n == 1) {
    out[0] = in[0];
  } else {
    constexpr int factor = least_factor(n);
    constexpr int length = n / factor;
#pragma unroll
    for (int part = 0; part < factor; ++part)
      butterflies<length, factor * stride, shifted>(in + part * stride, out + part * length, seeds + factor - 1);
    unrolled<length>([&](auto k) {
      if constexpr (factor == 2) {
        join_two<k, n, shifted>(out, seeds);
      } else {
        join_several<k, n, factor, shifted>(out, seeds);
      }
    });
  }
}
