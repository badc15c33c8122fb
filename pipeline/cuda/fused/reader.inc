// How a thread of a fused kernel gets its samples of each frame: loaded, centred, scaled and
// windowed.

// Where the kernel crosses two channels, the same threads take both: first one side, then the other.
constexpr int sides = crossed_reals > 0 ? 2 : 1;

// A few frames of one channel, or of one pair, that the same threads take in turn.
template <int its_sides>
struct Strip {
  int row;  // The channel, or the pair.
  int group;
  int first;
  int turns;  // 0 for threads that have no strip, and only keep the others company.

  INLINE Strip(const FusedCall& call, int index) {
    const int rows = call.channels / its_sides;
    const int own = min(index, call.strips - 1) / rows;
    const int within = own % call.group_strips * call.strip_frames;
    row = index % rows;
    group = own / call.group_strips;
    first = group * call.group_frames + within;
    turns = index < call.strips ? its_sides * min(call.strip_frames, call.group_frames - within) : 0;
  }

  // Turns past the end repeat the last frame.
  INLINE int frame(int turn) const { return first + max(min(turn, turns - 1), 0) / its_sides; }
  INLINE int channel(int turn) const { return row * its_sides + turn % its_sides; }
};

// A mean in two parts, so that 30000 +- 3 keeps its digits in single precision.
struct Mean {
  INLINE Mean(double real, double imaginary)
      : coarse{static_cast<float>(real), static_cast<float>(imaginary)},
        fine{static_cast<float>(real - coarse.x), static_cast<float>(imaginary - coarse.y)} {}

  INLINE float2 taken_from(float2 value) const { return minus(minus(value, coarse), fine); }

  float2 coarse;
  float2 fine;
};

// Value j of `Input` is `width` samples of the frame, from first + step * Input::offset(j) on.
template <class Input, int width, int step, int its_sides>
struct Reader {
  static constexpr int count = Input::count * width;

  INLINE Reader(const FusedCall& its_call, const Strip<its_sides>& its_strip, int its_place, int its_first)
      : call(its_call), strip(its_strip), place(its_place), first(its_first), gain(its_sides == 1 ? gain_of(0) / width : 1.0f / width) {
    if (First::keeps_weights) weigh();
    if (First::prefetches) fetch(0);
  }

  INLINE float gain_of(int turn) const { return call.gains != nullptr ? static_cast<float>(call.gains[strip.channel(turn)]) : 1; }

  static INLINE constexpr int element(int j) { return Input::offset(j / width) * step + j % width; }
  INLINE bool has(int j) const { return Input::has(place, j / width); }

  // Volatile, or the compiler would keep the weights in registers where there are too few.
  INLINE void weigh() {
#pragma unroll
    for (int j = 0; j < count; ++j) {
      float weight = 1;
      if (has_window && has(j)) asm volatile("ld.global.nc.f32 %0, [%1];" : "=f"(weight) : "l"(call.window + first + element(j)));
      weights[j] = gain * weight;
    }
  }

  INLINE Samples channel_of(int turn) const { return samples_of(call) + (call.base + strip.channel(turn) * call.channel_stride); }
  INLINE long long start_of(int turn) const { return call.first + strip.frame(turn) * call.frame_stride; }

  // Only starts the loads, so that they can travel while the last frame is transformed.
  INLINE void fetch(int turn) {
    Samples samples = channel_of(turn);
    const long long start = start_of(turn);
    if constexpr (contiguous) {
#pragma unroll
      for (int j = 0; j < count; ++j) words[j] = has(j) ? (samples + start + first)[element(j)] : Word{};
    } else {
      // Runs are shorter than 2^31, and so is a frame.
      const unsigned run = call.run != 0 ? call.run : ~0U;
      samples = samples + (call.run != 0 ? start / call.run * call.run_stride : start);
      const unsigned within = call.run != 0 ? start % call.run : 0;
      if (within + frame_size > run) {
#pragma unroll
        for (int j = 0; j < count; ++j) {
          const unsigned index = within + first + element(j);
          words[j] = has(j) ? samples[index / run * call.run_stride + index % run] : Word{};
        }
      } else {
        samples = samples + (within + first) * call.element_stride;
#pragma unroll
        for (int j = 0; j < count; ++j) words[j] = has(j) ? samples[element(j) * call.element_stride] : Word{};
      }
    }
  }

  // Asks the cache for this thread's share of a later frame, which takes no registers.
  INLINE void warm(int turn, int thread) const {
    if constexpr (First::warms && contiguous) {
      const void* address = (channel_of(turn) + (start_of(turn) + min(thread * count, frame_size - 1))).bytes;
      asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
    }
  }

  INLINE void await(int turn) {
    if (!First::prefetches) fetch(turn);
  }

  // Of this thread's samples, as they are stored.
  INLINE double2 total() const {
    Total real = 0;
    Total imaginary = 0;
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const float2 value = has(j) ? unpack(words[j], call) : float2{};
      real += value.x;
      imaginary += value.y;
    }
    return {real, real_input ? 0 : imaginary};
  }

  INLINE float2 centred(Word word, const Mean& mean) const {
    const float2 value = unpack(word, call);
    return detrends ? mean.taken_from(value) : has_offset ? float2{value.x - call.offset, value.y - call.offset} : value;
  }

  // It follows `await`. Two real samples side by side make one complex value.
  INLINE void take(int turn, float2 (&values)[Input::count], const Mean& mean = {0, 0}) {
    if (!First::keeps_weights) weigh();
    const float side_gain = its_sides == 1 ? 1 : gain_of(turn);
#pragma unroll
    for (int j = 0; j < Input::count; ++j) {
      const int last = j * width + width - 1;
      const float2 value = centred(words[j * width], mean);
      const float second = width == 2 ? centred(words[last], mean).x : value.y;
      values[j] = {side_gain * value.x * weights[j * width], side_gain * second * weights[last]};
    }
    if (First::prefetches) fetch(turn + 1);
  }

  const FusedCall& call;
  const Strip<its_sides>& strip;
  int place;
  int first;
  float gain;
  float weights[count];
  Word words[count];
};
