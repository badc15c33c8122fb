// Unpacking, window, FFT, power and sum without a trip through memory between them. Before this
// stand the constants that fused.cpp defines for one product, and fused_samples.inc.
//
// `whole` takes frames that fit on chip. A longer one is a matrix: `columns` transforms those, and
// `rows` the rest.

constexpr int bins = real_input ? frame_size / 2 + 1 : frame_size;

extern __shared__ float2 shared[];

struct Strip {
  int channel;
  int group;
  int first;
  int count;  // 0 for threads that have no strip, and only keep the others company.

  INLINE Strip(const FusedCall& call, int index) {
    const int own = min(index, call.strips - 1) / call.channels;
    const int within = own % call.group_strips * call.strip_frames;
    channel = index % call.channels;
    group = own / call.group_strips;
    first = group * call.group_frames + within;
    count = index < call.strips ? min(call.strip_frames, call.group_frames - within) : 0;
  }

  INLINE int frame(int turn) const { return first + max(min(turn, count - 1), 0); }
};

// A thread's samples of a frame: `count` runs of `width`, `step` apart, from `first` on.
template <int count, int width, int step>
struct Reader {
  INLINE Reader(const FusedCall& its_call, int its_channel, int its_first, float factor)
      : call(its_call),
        channel(its_channel),
        first(its_first),
        gain(call.gains != nullptr ? factor * static_cast<float>(call.gains[channel]) : factor) {
    if (first_keeps_weights) weigh();
  }

  // Volatile, or the compiler would keep the weights in registers where there are too few.
  INLINE void weigh() {
#pragma unroll
    for (int j = 0; j < count * width; ++j) {
      float weight = 1;
      if (has_window) asm volatile("ld.global.nc.f32 %0, [%1];" : "=f"(weight) : "l"(call.window + first + element(j)));
      weights[j] = gain * weight;
    }
  }

  static INLINE constexpr int element(int j) { return j / width * step + j % width; }

  // Only starts the loads, so that they travel while the last frame is transformed.
  INLINE void fetch(int frame) {
    Samples samples = samples_of(call) + (call.base + channel * call.channel_stride);
    long long start = call.first + frame * call.frame_stride;
    if constexpr (contiguous) {
#pragma unroll
      for (int j = 0; j < count * width; ++j) words[j] = (samples + start + first)[element(j)];
    } else {
      // Runs are shorter than 2^31, and so is a frame.
      const unsigned run = call.run != 0 ? call.run : ~0U;
      if (call.run != 0) samples = samples + start / call.run * call.run_stride;
      const unsigned within = call.run != 0 ? start % call.run : 0;
      if (call.run == 0) samples = samples + start;
      const bool crosses = within + frame_size > run;
#pragma unroll
      for (int j = 0; j < count * width; ++j) {
        const unsigned index = within + first + element(j);
        words[j] = samples[crosses ? index / run * call.run_stride + index % run
                                   : index * call.element_stride];
      }
    }
  }

  INLINE float2 centred(Word word) const {
    const float2 value = unpack(word, call);
    return has_offset ? float2{value.x - call.offset, value.y - call.offset} : value;
  }

  // Two real samples side by side make one complex value.
  INLINE void take(float2 (&values)[count]) {
    if (!first_keeps_weights) weigh();
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const float2 value = centred(words[j * width]);
      const float second = width == 2 ? centred(words[j * width + width - 1]).x : value.y;
      values[j] = {value.x * weights[j * width],
                   real_input && width == 1 ? 0 : second * weights[j * width + width - 1]};
    }
  }

  const FusedCall& call;
  int channel;
  int first;
  float gain;
  float weights[count * width];
  Word words[count * width];
};

// Takes a thread's bins of each frame of a strip, to store them or to fold them into sums.
// `bin_of(j)` is negative for a value that is not wanted.
template <int count, class BinOf>
struct Writer {
  INLINE Writer(const FusedCall& its_call, const Strip& its_strip, BinOf its_bin_of)
      : call(its_call), strip(its_strip), bin_of(its_bin_of) {
#pragma unroll
    for (float& sum : sums) sum = reduction == minimum ? __int_as_float(0x7f800000) : 0;
  }

  template <class T>
  INLINE T* row(int index) const {
    return static_cast<T*>(call.target) + (index * call.target_channels + strip.channel) * bins;
  }

  INLINE void take(int turn, const float2 (&values)[count]) {
    if (turn >= strip.count) return;
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const float2 z = values[j];
      // Rounding up does what `power_of` does, in two instructions.
      const float power = keeps_tiny_powers ? __fmaf_ru(z.x, z.x, __fmul_ru(z.y, z.y)) : z.x * z.x + z.y * z.y;
      const float value = output == magnitudes ? spectrad::magnitude_of(z.x, z.y) : power;
      if constexpr (reduction == average) {
        sums[j] = output == powers && !keeps_tiny_powers ? fmaf(z.x, z.x, fmaf(z.y, z.y, sums[j])) : sums[j] + value;
      } else if constexpr (reduction != none) {
        // As in `fold`, a value that has overflowed leaves a NaN for good.
        const bool replaces = reduction == maximum ? value > sums[j] : value < sums[j];
        sums[j] = fmaf(0, value, replaces ? value : sums[j]);
      } else if (bin_of(j) >= 0 && output == spectra) {
        row<float2>(strip.first + turn)[bin_of(j)] = z;
      } else if (bin_of(j) >= 0) {
        row<float>(strip.first + turn)[bin_of(j)] = value;
      }
    }
  }

  // Doubles that are not negative are ordered as their bits are, and above all that are. A NaN is
  // given the bits that win: the largest for a maximum, and negative ones for a minimum.
  INLINE void finish() const {
    if (reduction == none || strip.count == 0) return;
#pragma unroll
    for (int j = 0; j < count; ++j) {
      if (bin_of(j) < 0) continue;
      const long long bits = !isnan(sums[j]) ? __double_as_longlong(sums[j]) : reduction == maximum ? 0x7fffffffffffffff : -1;
      if (reduction == average) atomicAdd(row<double>(strip.group) + bin_of(j), static_cast<double>(sums[j]));
      if (reduction == maximum) atomicMax(row<long long>(strip.group) + bin_of(j), bits);
      if (reduction == minimum) atomicMin(row<long long>(strip.group) + bin_of(j), bits);
    }
  }

  const FusedCall& call;
  const Strip& strip;
  BinOf bin_of;
  float sums[count];
};

#if PASSES == 1

// The transform of real samples from that of their pairs. One more bin comes out than went in.
template <class Transform, int radix>
INLINE void untangle(const Transform& fft, float2 turn, const float2 (&pairs)[radix],
                     float2 (&values)[radix + 1]) {
  constexpr int threads = Transform::threads;
  Transform::meet();
#pragma unroll
  for (int j = 0; j < radix; ++j) fft.at(fft.place, j * threads) = pairs[j];
  Transform::meet();
#pragma unroll
  for (int j = 0; j < radix; ++j) {
    const float2 z = pairs[j];
    const float2 mirror = fft.memory[Transform::padded((first_size - fft.place - j * threads) & (first_size - 1))];
    const float2 odd = times(times({z.y + mirror.y, mirror.x - z.x}, fixed_phasor(j * 32 / radix)), turn);
    values[j] = {z.x + mirror.x + odd.x, z.y - mirror.y + odd.y};
  }
  values[radix] = {2 * (pairs[0].x - pairs[0].y), 0};
}

extern "C" __global__ void __launch_bounds__(first_lanes * first_size / first_radix, first_blocks)
    whole(const __grid_constant__ FusedCall call) {
  constexpr int radix = first_radix;
  constexpr int threads = first_size / radix;
  constexpr int width = real_input ? 2 : 1;
  const Seat seat{static_cast<int>(threadIdx.x / threads), static_cast<int>(threadIdx.x % threads)};
  const Fft<first_size, radix, false, (threads <= 32)> fft(shared, seat, seat);
  const float2 untangling = phasor(static_cast<float>(seat.place) / frame_size);
  const auto bin_of = [&](int j) { return j < radix || seat.place == 0 ? seat.place + j * threads : -1; };

  for (int first = blockIdx.x * first_lanes; first < call.strips; first += gridDim.x * first_lanes) {
    const Strip strip(call, first + seat.lane);
    Reader<radix, width, threads * width> reader(call, strip.channel, seat.place * width, 1.0f / width);
    Writer<radix + width - 1, decltype(bin_of)> writer(call, strip, bin_of);
    if (first_prefetches) reader.fetch(strip.frame(0));
#pragma unroll 1
    for (int turn = 0; turn < call.strip_frames; ++turn) {
      float2 values[radix];
      if (!first_prefetches) reader.fetch(strip.frame(turn));
      reader.take(values);
      if (first_prefetches) reader.fetch(strip.frame(turn + 1));
      fft.run(values);
#if REAL_INPUT
      float2 untangled[radix + 1];
      untangle(fft, untangling, values, untangled);
      writer.take(turn, untangled);
#else
      writer.take(turn, values);
#endif
    }
    writer.finish();
  }
}

#else

// The columns of real samples have half spectra, so only about half of the rows are needed.
constexpr int kept_rows = real_input ? first_size / 2 + second_lanes : first_size;

INLINE float2* matrix_of(const FusedCall& call, int frame, int channel) {
  return static_cast<float2*>(call.between) +
         (static_cast<long long>(frame) * call.channels + channel) * (second_size * kept_rows);
}

// Neighbouring threads read neighbouring columns, and write neighbouring bins of one column.
extern "C" __global__ void __launch_bounds__(first_lanes * first_size / first_radix, first_blocks)
    columns(const __grid_constant__ FusedCall call) {
  constexpr int radix = first_radix;
  constexpr int threads = first_size / radix;
  const int thread = threadIdx.x;
  const Seat before{thread % first_lanes, thread / first_lanes};
  const Seat after{thread / threads, thread % threads};
  const Fft<first_size, radix, false, false> fft(shared, before, after);
  const int column = blockIdx.x * first_lanes;

  for (int index = blockIdx.y; index < call.strips; index += gridDim.y) {
    const Strip strip(call, index);
    Reader<radix, 1, threads * second_size> reader(call, strip.channel,
                                                   before.place * second_size + column + before.lane, 1);
    if (first_prefetches) reader.fetch(strip.first);
#pragma unroll 1
    for (int turn = 0; turn < strip.count; ++turn) {
      float2 values[radix];
      if (!first_prefetches) reader.fetch(strip.frame(turn));
      reader.take(values);
      if (first_prefetches) reader.fetch(strip.frame(turn + 1));
      fft.run(values);
      float2* out = matrix_of(call, strip.first + turn, strip.channel) + (column + after.lane) * kept_rows + after.place;
#pragma unroll
      for (int j = 0; j < radix; ++j) {
        if (after.place + j * threads < kept_rows) out[j * threads] = values[j];
      }
    }
  }
}

// The twiddles between the two passes are a shift of each row's transform by part of a bin.
extern "C" __global__ void __launch_bounds__(second_lanes * second_size / second_radix, second_blocks)
    rows(const __grid_constant__ FusedCall call) {
  constexpr int radix = second_radix;
  constexpr int threads = second_size / radix;
  const Seat seat{static_cast<int>(threadIdx.x % second_lanes), static_cast<int>(threadIdx.x / second_lanes)};
  const int row = blockIdx.x * second_lanes + seat.lane;
  const Fft<second_size, radix, true, false> fft(shared, seat, seat, static_cast<float>(row) / first_size);
  const auto whole_bin = [&](int j) { return row + (seat.place + j * threads) * first_size; };
  const auto bin_of = [&](int j) {
    const int bin = whole_bin(j);
    if (!real_input) return bin;
    if (row > first_size / 2) return -1;
    // The first and the middle row are their own mirror images.
    return bin < bins ? bin : row % (first_size / 2) != 0 ? frame_size - bin : -1;
  };

  for (int index = blockIdx.y; index < call.strips; index += gridDim.y) {
    const Strip strip(call, index);
    Writer<radix, decltype(bin_of)> writer(call, strip, bin_of);
#pragma unroll 1
    for (int turn = 0; turn < strip.count; ++turn) {
      const float2* in = matrix_of(call, strip.first + turn, strip.channel) + seat.place * kept_rows + row;
      float2 values[radix];
#pragma unroll
      for (int j = 0; j < radix; ++j) values[j] = in[j * threads * kept_rows];
      fft.run(values);
#pragma unroll
      for (int j = 0; j < radix; ++j) {
        if (real_input && whole_bin(j) >= bins) values[j].y = -values[j].y;
      }
      writer.take(turn, values);
    }
    writer.finish();
  }
}

#endif
