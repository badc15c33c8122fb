// The kernel that keeps a long frame of complex samples on chip, as a matrix in the shared memory of
// a cluster of blocks. Each thread transforms one column in its registers, and hands its bins to the
// threads of the rows. The twiddles between the two are a shift of each row's transform.

extern __shared__ float2 shared[];

constexpr int block_threads = Second::lanes * Second::threads;

extern "C" __global__ void __cluster_dims__(cluster_blocks, 1, 1) __launch_bounds__(block_threads, Second::blocks)
    cluster(const __grid_constant__ FusedCall call) {
  using Transform = Fft<Second, true, 32 % Second::threads == 0>;
  using Input = Transform::Input;
  using Output = Transform::Output;
  const int block = blockIdx.x % cluster_blocks;
  const int column = block * block_threads + threadIdx.x;
  const Seat seat{static_cast<int>(threadIdx.x / Second::threads), static_cast<int>(threadIdx.x % Second::threads)};
  const int row = block * Second::lanes + seat.lane;
  Transform fft(shared, seat, seat, static_cast<float>(row) / First::size);
  const auto bin_of = [&](int j) { return row + (seat.place + Output::offset(j)) * First::size; };

  __cluster_barrier_arrive();
  for (int index = blockIdx.x / cluster_blocks; index < call.strips; index += gridDim.x / cluster_blocks) {
    const Strip<1> strip(call, index);
    Reader<Stage<First, 0>, 1, Second::size, 1> reader(call, strip, 0, column);
    auto writer = make_writer<Output::count>();
#pragma unroll 1
    for (int turn = 0; turn < strip.turns; ++turn) {
      float2 samples[First::size];
      reader.await(turn);
      reader.warm(turn + 1, column);
      reader.take(turn, samples);
      float2 rows[First::size];
      butterflies<First::size, 1, false>(samples, rows, samples);
      __cluster_barrier_wait();  // Every thread has finished with the last frame.
#pragma unroll
      for (int k = 0; k < First::size; ++k) {
        auto* there = static_cast<float2*>(__cluster_map_shared_rank(shared + column, k / Second::lanes));
        there[k % Second::lanes * Second::lane_values] = rows[k];
      }
      __cluster_barrier_arrive();
      __cluster_barrier_wait();
      float2 values[Input::count];
#pragma unroll
      for (int j = 0; j < Input::count; ++j) values[j] = fft.memory[seat.place + Input::offset(j)];
      float2 spectrum[Output::count];
      fft.run(values, spectrum);
      __cluster_barrier_arrive();
      writer.take(call, strip, turn, spectrum, bin_of);
    }
    writer.finish(call, strip, bin_of);
  }
  __cluster_barrier_wait();
}
