// The kernels for a frame that is too long to stay on chip. It is seen as a matrix: `columns`
// transforms those, and `rows` does the rest. The twiddles between the two are a shift of each row's
// transform by part of a bin.

extern __shared__ float2 shared[];

INLINE float2* matrix_of(const FusedCall& call, int frame, int channel) {
  return static_cast<float2*>(call.between) + (static_cast<long long>(frame) * call.channels + channel) * (Second::size * kept_rows);
}

// Two neighbouring columns of real samples are transformed as one of complex values.
constexpr int width = real_input ? 2 : 1;

// Writes the half spectra of both.
template <class Transform, class Output = typename Transform::Output>
INLINE void write_untangled(const Transform& fft, const float2 (&pairs)[Output::count], float2* out, bool writes) {
  Transform::meet();
#pragma unroll
  for (int j = 0; j < Output::count; ++j) {
    if (Output::has(fft.place, j)) fft.template at<Output>(j) = pairs[j];
  }
  Transform::meet();
#pragma unroll
  for (int j = 0; j < Output::count; ++j) {
    const int bin = fft.place + Output::offset(j);
    if (2 * Output::offset(j) > First::size || 2 * bin > First::size || !writes || !Output::has(fft.place, j)) continue;
    const float2 z = pairs[j];
    const float2 mirror = fft.memory[Transform::padded(bin == 0 ? 0 : First::size - bin)];
    out[Output::offset(j)] = {z.x + mirror.x, z.y - mirror.y};
    out[Output::offset(j) + kept_rows] = {z.y + mirror.y, mirror.x - z.x};
  }
}

// Neighbouring threads read neighbouring columns, and write neighbouring bins of one column.
extern "C" __global__ void __launch_bounds__(First::lanes * First::threads, First::blocks)
    columns(const __grid_constant__ FusedCall call) {
  using Transform = Fft<First, false, false>;
  using Output = Transform::Output;
  constexpr int count = Second::size / width;
  const int thread = threadIdx.x;
  const Seat before{thread % First::lanes, thread / First::lanes};
  const Seat after{thread / First::threads, thread % First::threads};
  Transform fft(shared, before, after);
  const int read = min(static_cast<int>(blockIdx.x) * First::lanes + before.lane, count - 1);
  const int written = blockIdx.x * First::lanes + after.lane;
  const bool writes = count % First::lanes == 0 || written < count;

  for (int index = blockIdx.y; index < call.strips; index += gridDim.y) {
    const Strip<1> strip(call, index);
    Reader<Transform::Input, width, Second::size, 1> reader(call, strip, before.place, before.place * Second::size + width * read);
#pragma unroll 1
    for (int turn = 0; turn < strip.turns; ++turn) {
      const double* mean = call.means + 2 * ((strip.first + turn) * call.channels + strip.row);
      float2 values[Transform::Input::count];
      reader.await(turn);
      reader.take(turn, values, detrends ? Mean(mean[0], mean[1]) : Mean(0, 0));
      float2 spectrum[Output::count];
      fft.run(values, spectrum);
      float2* out = matrix_of(call, strip.first + turn, strip.row) + width * written * kept_rows + after.place;
      if constexpr (real_input) {
        write_untangled(fft, spectrum, out, writes);
      } else {
#pragma unroll
        for (int j = 0; j < Output::count; ++j) {
          if (writes && Output::has(after.place, j)) out[Output::offset(j)] = spectrum[j];
        }
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(Second::lanes * Second::threads, Second::blocks)
    rows(const __grid_constant__ FusedCall call) {
  using Transform = Fft<Second, true, false>;
  using Input = Transform::Input;
  using Output = Transform::Output;
  const Seat seat{static_cast<int>(threadIdx.x % Second::lanes), static_cast<int>(threadIdx.x / Second::lanes)};
  const int row = blockIdx.x * Second::lanes + seat.lane;
  Transform fft(shared, seat, seat, static_cast<float>(row) / First::size);
  const auto whole_bin = [&](int j) { return row + (seat.place + Output::offset(j)) * First::size; };
  const auto bin_of = [&](int j) {
    const int bin = whole_bin(j);
    if (!Output::has(seat.place, j)) return -1;
    if (!real_input) return kept_rows == First::size || row < First::size ? bin : -1;
    if (2 * row > First::size) return -1;
    // The first and the middle row are their own mirror images.
    return bin < bins ? bin : row != 0 && 2 * row != First::size ? frame_size - bin : -1;
  };

  for (int index = blockIdx.y; index < call.strips; index += gridDim.y) {
    const Strip<sides> strip(call, index);
    auto writer = make_writer<Output::count>();
#pragma unroll 1
    for (int turn = 0; turn < strip.turns; ++turn) {
      const float2* in = matrix_of(call, strip.first + turn / sides, strip.channel(turn)) + seat.place * kept_rows + row;
      float2 values[Input::count];
#pragma unroll
      for (int j = 0; j < Input::count; ++j) values[j] = Input::has(seat.place, j) ? in[Input::offset(j) * kept_rows] : float2{};
      if (Second::warms && seat.lane % 4 == 0 && turn + 1 < strip.turns) {
        const float2* next = matrix_of(call, strip.first + (turn + 1) / sides, strip.channel(turn + 1)) + seat.place * kept_rows + row;
#pragma unroll
        for (int j = 0; j < Input::count; ++j) {
          if (Input::has(seat.place, j)) asm volatile("prefetch.global.L2 [%0];" : : "l"(next + Input::offset(j) * kept_rows));
        }
      }
      float2 spectrum[Output::count];
      fft.run(values, spectrum);
#pragma unroll
      for (int j = 0; j < Output::count; ++j) {
        if (real_input && whole_bin(j) >= bins) spectrum[j].y = -spectrum[j].y;
      }
      writer.take(call, strip, turn, spectrum, bin_of);
    }
    writer.finish(call, strip, bin_of);
  }
}
