// The kernel for frames that fit in one block: unpacking, mean, window, FFT, power and sum, with no
// trip through memory between them.

extern __shared__ float2 shared[];

using Transform = Fft<First, false, 32 % First::threads == 0>;
using Input = Transform::Input;
using Output = Transform::Output;

// The threads of a frame add up their totals in a tree, in the memory that its transform will use.
INLINE Mean mean_of(const Transform& fft, double2 total) {
  constexpr int branches = 8;
  double* reals = reinterpret_cast<double*>(fft.memory);
  double* imaginaries = reals + First::threads;
  Transform::meet();
  reals[fft.place] = total.x;
  imaginaries[fft.place] = total.y;
#pragma unroll
  for (int count = First::threads; count > 1; count = (count + branches - 1) / branches) {
    const int fewer = (count + branches - 1) / branches;
    Transform::meet();
    if (fft.place >= fewer) continue;
#pragma unroll
    for (int branch = 1; branch < branches; ++branch) {
      const int other = fft.place + branch * fewer;
      if (other < count) total = {total.x + reals[other], total.y + imaginaries[other]};
    }
    reals[fft.place] = total.x;
    imaginaries[fft.place] = total.y;
  }
  Transform::meet();
  return {reals[0] / frame_size, imaginaries[0] / frame_size};
}

// The transform of real samples from that of their pairs. One more bin comes out than went in.
INLINE void untangle(const Transform& fft, float2 turn, const float2 (&pairs)[Output::count], float2 (&values)[Output::count + 1]) {
  Transform::meet();
#pragma unroll
  for (int j = 0; j < Output::count; ++j) {
    if (Output::has(fft.place, j)) fft.at<Output>(j) = pairs[j];
  }
  Transform::meet();
  unrolled<Output::count>([&](auto j) {
    constexpr int offset = Output::offset(j);
    const int opposite = offset == 0 && fft.place == 0 ? 0 : First::size - offset - fft.place;
    const float2 z = pairs[j];
    const float2 mirror = Output::has(fft.place, j) ? fft.memory[Transform::padded(opposite)] : float2{};
    const float2 odd = times(turned<offset, frame_size>({z.y + mirror.y, mirror.x - z.x}), turn);
    values[j] = {z.x + mirror.x + odd.x, z.y - mirror.y + odd.y};
  });
  values[Output::count] = {2 * (pairs[0].x - pairs[0].y), 0};
}

extern "C" __global__ void __launch_bounds__(First::lanes * First::threads, First::blocks)
    whole(const __grid_constant__ FusedCall call) {
  constexpr int width = real_input ? 2 : 1;
  const Seat seat{static_cast<int>(threadIdx.x / First::threads), static_cast<int>(threadIdx.x % First::threads)};
  Transform fft(shared, seat, seat);
  const float2 untangling = phasor(static_cast<float>(seat.place) / frame_size);
  const auto bin_of = [&](int j) {
    if (j == Output::count) return seat.place == 0 ? First::size : -1;
    return Output::has(seat.place, j) ? seat.place + Output::offset(j) : -1;
  };

  for (int first = blockIdx.x * First::lanes; first < call.strips; first += gridDim.x * First::lanes) {
    const Strip<sides> strip(call, first + seat.lane);
#ifdef DOWNCONVERTS
    Downconverter<Transform> reader(call, strip, fft);
#else
    Reader<Input, width, width, sides> reader(call, strip, seat.place, seat.place * width);
#endif
    auto writer = make_writer<Output::count + width - 1>();
#pragma unroll 1
    for (int turn = 0; turn < sides * call.strip_frames; ++turn) {
      float2 values[Input::count];
      reader.await(turn);
      reader.warm(turn + sides, seat.place);
      reader.take(turn, values, detrends ? mean_of(fft, reader.total()) : Mean(0, 0));
      float2 spectrum[Output::count];
      fft.run(values, spectrum);
#if REAL_INPUT
      float2 untangled[Output::count + 1];
      untangle(fft, untangling, spectrum, untangled);
      if (turn < strip.turns) writer.take(call, strip, turn, untangled, bin_of);
#else
      if (turn < strip.turns) writer.take(call, strip, turn, spectrum, bin_of);
#endif
    }
    if (strip.turns > 0) writer.finish(call, strip, bin_of);
  }
}
