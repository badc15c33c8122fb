// An FFT by threads that each hold some of its values in registers, and trade them through shared
// memory between stages (Stockham's order, so the output needs no sorting). `Shape` has the
// constants of shapes.hpp.
//
// A thread keeps its place from frame to frame, so its twiddles can be worked out once.

// Which of a block's transforms a thread works on, and its place among that one's threads.
struct Seat {
  int lane;
  int place;
};

// How the threads share out the butterflies of one stage. Each takes `groups` of them, and so has
// `count` values. Where they do not come out even, the last group of some threads is idle.
template <class Shape, int stage>
struct Stage {
  static constexpr int radix = Shape::radices[stage];
  static constexpr int spacing = Shape::size / radix;  // Between the values of one butterfly.
  static constexpr int groups = (spacing + Shape::threads - 1) / Shape::threads;
  static constexpr int count = groups * radix;

  // The thread's value j is the transform's value place + offset(j), if the thread has one.
  static INLINE constexpr int offset(int j) { return j % groups * Shape::threads + j / groups * spacing; }
  static INLINE bool has(int place, int j) {
    return (j % groups + 1) * Shape::threads <= spacing || place + j % groups * Shape::threads < spacing;
  }
};

template <class Shape, bool shifted, bool within_warp>
struct Fft {
  using Input = Stage<Shape, 0>;
  using Output = Stage<Shape, Shape::stages - 1>;

  // Padding keeps the threads of a warp out of each other's banks.
  static INLINE constexpr int padded(int index) { return Input::radix % 2 == 0 ? index + index / Input::radix : index; }

  static INLINE void meet() { within_warp ? __syncwarp() : __syncthreads(); }

  // A thread may change seats after the first stage, which transposes a block's data for nothing.
  // The bins are those of a transform that is `shift` of a bin higher.
  INLINE Fft(float2* shared, Seat before, Seat after, float shift = 0)
      : first_memory(shared + before.lane * Shape::lane_values),
        memory(shared + after.lane * Shape::lane_values),
        first_place(before.place),
        place(after.place) {
    prepare<0, 1>(shift);
  }

  // A stage begins with transforms of `done` points.
  template <int stage, int done>
  INLINE void prepare(float shift) {
    using This = Stage<Shape, stage>;
#pragma unroll
    for (int group = 0; group < This::groups; ++group) {
      const int within = (place + group * Shape::threads % done) % done;
      fill_seeds<This::radix>((shift + within) / done, seeds[stage] + group * seed_count(This::radix));
    }
    if constexpr (stage + 1 < Shape::stages) prepare<stage + 1, done * This::radix>(shift);
  }

  template <int stage = 0, int done = 1>
  INLINE void run(const float2 (&values)[Stage<Shape, stage>::count], float2 (&bins)[Output::count]) {
    using This = Stage<Shape, stage>;
    constexpr int radix = This::radix;
    constexpr bool has_twiddles = shifted || stage > 0;
    float2 out[This::count];
#pragma unroll
    for (int group = 0; group < This::groups; ++group) {
      float2* own = seeds[stage] + (Shape::threads % done == 0 ? 0 : group) * seed_count(radix);
      if (has_twiddles && !Shape::keeps_twiddles) disguise<seed_count(radix)>(own);
      butterflies<radix, This::groups, has_twiddles>(values + group, out + group * radix, own);
    }
    if constexpr (stage + 1 == Shape::stages) {
#pragma unroll
      for (int j = 0; j < This::count; ++j) bins[j] = out[j % This::groups * radix + j / This::groups];
    } else {
      meet();
#pragma unroll
      for (int group = 0; group < This::groups; ++group) {
        const int own = stage == 0 ? first_place : place;
        if (!This::has(own, group)) continue;
        const unsigned butterfly = own + group * Shape::threads;
        float2* first = (stage == 0 ? first_memory : memory) + padded(butterfly / done * radix * done) + padded(butterfly % done);
#pragma unroll
        for (int k = 0; k < radix; ++k) first[padded(k * done)] = out[group * radix + k];
      }
      meet();
      using Next = Stage<Shape, stage + 1>;
      float2 next[Next::count];
#pragma unroll
      for (int j = 0; j < Next::count; ++j) next[j] = Next::has(place, j) ? at<Next>(j) : float2{};
      run<stage + 1, done * radix>(next, bins);
    }
  }

  // The compiler then takes the seeds for new ones. It makes the twiddles again for each frame,
  // where it would otherwise keep more of them than there are registers for.
  template <int count>
  static INLINE void disguise(float2* own) {
#pragma unroll
    for (int index = 0; index < count; ++index) asm volatile("" : "+f"(own[index].x), "+f"(own[index].y));
  }

  // Where value j of a later stage lies. The part that is known when compiling is kept apart, so
  // that it becomes the instruction's offset.
  template <class Later>
  INLINE float2& at(int j) const {
    const int ahead = j % Later::groups * Shape::threads;
    const int odd = ahead % Input::radix;
    return memory[padded(place + odd) + padded(ahead - odd + j / Later::groups * Later::spacing)];
  }

  float2* first_memory;
  float2* memory;
  int first_place;
  int place;
  float2 seeds[Shape::stages][Shape::most_values];
};
