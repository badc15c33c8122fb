// Stands in for `Reader` where a frame's values come from a down-converter, such as `zoom`.
//
// The frame's samples are seen as rows of `decimate`. For each column in turn, the frame's threads
// mix that column into the shared memory that the transform will use. Each thread then filters it
// for a run of neighbouring values, so that one load serves many products.
#ifdef DOWNCONVERTS

template <class Transform>
struct Downconverter {
  using Input = typename Transform::Input;
  static constexpr int threads = First::threads;
  static constexpr int run = (frame_size + threads - 1) / threads;
  static constexpr int loads = run + (taps - 1 + threads - 1) / threads;  // Of one thread, in a column.
  static constexpr int last_row = frame_size + taps - 2;

  // An odd distance between the runs keeps the threads of a warp out of each other's banks.
  static INLINE constexpr unsigned padded(unsigned row) { return run % 2 == 0 ? row + row / run : row; }
  static_assert(padded(loads * threads - 1) < First::lane_values);

  INLINE Downconverter(const FusedCall& its_call, const Strip<sides>& its_strip, const Transform& fft)
      : call(its_call), strip(its_strip), memory(fft.memory), place(fft.place) {}

  // The phase is exact as an integer, at any index of the stream.
  static INLINE float2 mixer_at(unsigned long long turn, long long sample) {
    return phasor(static_cast<float>(static_cast<int>(turn * sample >> 32)) * 0x1p-32F);
  }

  // Rows past the frame's last one repeat it. They go into no value that is kept.
  INLINE void fetch(int turn, int column, Word (&words)[loads]) const {
    const long long start = call.first + strip.frame(turn) * call.frame_stride;
    const bool is_broken = !contiguous && call.run != 0;
    const unsigned length = call.run;
    const unsigned within = is_broken ? start % call.run : 0;
    const Samples samples = samples_of(call) + (call.base + strip.channel(turn) / bands * call.channel_stride +
                                                (is_broken ? start / call.run * call.run_stride : start));
#pragma unroll
    for (int load = 0; load < loads; ++load) {
      const unsigned index = within + min(place + load * threads, last_row) * decimate + column;
      words[load] = contiguous ? samples[index] : samples[is_broken ? index / length * call.run_stride + index % length : index * call.element_stride];
    }
  }

  // Every fourth phasor is worked out afresh, so that the rounding errors of the steps stay small.
  INLINE void mix(int turn, int column, const Word (&words)[loads]) const {
    const int channel = strip.channel(turn);
    const float gain = call.gains != nullptr ? static_cast<float>(call.gains[channel / bands]) : 1;
    const unsigned long long band_turn = call.turns[channel % bands];
    const long long first = call.first_sample + strip.frame(turn) * call.frame_samples + place * decimate + column;
    const float2 step = mixer_at(band_turn, threads * decimate);
    float2 mixer;
#pragma unroll
    for (int load = 0; load < loads; ++load) {
      mixer = load % 4 != 0 ? times(mixer, step) : plus_scaled({}, gain, mixer_at(band_turn, first + load * threads * decimate));
      float2 value = unpack(words[load], call);
      if (has_offset) value = {value.x - call.offset, value.y - call.offset};
      memory[padded(place + load * threads)] = real_samples ? plus_scaled({}, value.x, mixer) : times(value, mixer);
    }
  }

  // Each column is summed by itself first, so that a long filter's rounding errors do not pile up.
  INLINE void add_filtered(int column, float2 (&sums)[run]) const {
    const float2* own = memory + padded(place * run);
    float2 more[run] = {};
    float weights[taps];
#pragma unroll
    for (int row = 0; row < run + taps - 1; ++row) {
      if (row < taps) weights[row] = __ldg(call.filter + column + row * decimate);
      const float2 value = own[padded(row)];
#pragma unroll
      for (int sum = 0; sum < run; ++sum) {
        if (row >= sum && row - sum < taps) more[sum] = plus_scaled(more[sum], weights[row - sum], value);
      }
    }
#pragma unroll
    for (int sum = 0; sum < run; ++sum) sums[sum] = plus(sums[sum], more[sum]);
  }

  // Makes the frame, and trades its values so that each thread has those that the transform wants.
  INLINE void await(int turn) {
    float2 sums[run] = {};
    Word words[loads];
    fetch(turn, 0, words);
#pragma unroll 1
    for (int column = 0; column < decimate; ++column) {
      Transform::meet();
      mix(turn, column, words);
      Transform::meet();
      fetch(turn, min(column + 1, decimate - 1), words);  // These travel during the filtering.
      add_filtered(column, sums);
    }
    Transform::meet();
#pragma unroll
    for (int sum = 0; sum < run; ++sum) memory[padded(place * run) + sum] = sums[sum];
    Transform::meet();
#pragma unroll
    for (int j = 0; j < Input::count; ++j) frame[j] = Input::has(place, j) ? memory[padded(place + Input::offset(j))] : float2{};
  }

  INLINE void warm(int, int) const {}

  INLINE double2 total() const {
    double2 total{};
#pragma unroll
    for (const float2 value : frame) total = {total.x + value.x, total.y + value.y};
    return total;
  }

  INLINE void take(int, float2 (&values)[Input::count], const Mean& mean) const {
#pragma unroll
    for (int j = 0; j < Input::count; ++j) {
      const float weight = has_window && Input::has(place, j) ? __ldg(call.window + place + Input::offset(j)) : 1;
      const float2 value = detrends ? mean.taken_from(frame[j]) : frame[j];
      values[j] = {weight * value.x, weight * value.y};
    }
  }

  const FusedCall& call;
  const Strip<sides>& strip;
  float2* memory;
  int place;
  float2 frame[Input::count];
};

#endif
