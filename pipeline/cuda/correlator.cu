// For each element, and each piece of a sum's frames, there is a matrix with two rows for each
// channel: its real and its imaginary parts along the frames. Its product with itself has the four
// real sums from which each pair's complex one is made.
#include <cuda_fp16.h>

#include <algorithm>

#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/correlator.hpp"
#include "pipeline/cuda/load.cuh"

namespace spectrad {
namespace {

constexpr int warp_threads = 32;
constexpr int warps = 8;
constexpr int tile_frames = 64;
constexpr int steps = tile_frames / warps;
constexpr int tile_elements = 16;

// Tensor cores round towards zero, so longer sums would drift. Those of bytes stay below 2^24.
constexpr int most_split_frames = 512;
constexpr int most_whole_frames = 1024;

// Some elements of some pieces, which fit the scratch memory together.
struct Matrices {
  int channels;
  int rows;  // With padding, which nothing reads the products of.
  bool is_split;
  int sum_pieces;
  int piece_frames;
  int length;  // Of a row's part, with zeros after the frames.
  int first_piece;
  int pieces;
  int first_element;
  int elements;
  __half* values;  // [piece][element][row]: the high half, and if split, the low and the high twice
                   // more.
  float* products;  // [piece][element][row][row]
  int* exponents;   // [piece][element][channel]

  __host__ __device__ int pitch() const { return is_split ? 4 * length : length; }
};

// A block takes 32 columns, each of which is one element of one channel.
__global__ void __launch_bounds__(warps* warp_threads)
    lay_out_rows(const __grid_constant__ SweepCall call, const Matrices all) {
  __shared__ float tile[2][tile_frames][warp_threads + 1];
  __shared__ float largest[warps][warp_threads];
  const int lane = threadIdx.x % warp_threads;
  const int warp = threadIdx.x / warp_threads;
  const int columns = all.channels * all.elements;
  const int column = min(static_cast<int>(blockIdx.x) * warp_threads + lane, columns - 1);
  const int channel = column / all.elements;
  const Count element =
      locate(call.sweep, all.first_element + column % all.elements).source_element;
  const int piece = all.first_piece + blockIdx.y;
  const Count within = Count{piece % all.sum_pieces} * all.piece_frames;
  const Count first_frame = piece / all.sum_pieces * call.target.sum_frames + within;
  const auto frames =
      static_cast<int>(min(Count{all.piece_frames}, call.target.sum_frames - within));
  const auto read = [&](int first, Value<float>(&values)[steps]) {
    Count indices[steps];
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const Count frame = first_frame + min(first + warp * steps + step, frames - 1);
      indices[step] = call.source.index(call.source.position(frame, element), channel);
    }
    read_calibrated(call.source, channel, indices, values);
  };

  int exponent = 0;
  Value<float> values[steps];
  if (all.is_split) {
    float size = 0;
    for (int first = 0; first < frames; first += tile_frames) {
      read(first, values);
      for (const Value<float>& value : values)
        size = fmaxf(size, fmaxf(fabsf(value.real), fabsf(value.imaginary)));
    }
    largest[warp][lane] = size;
    __syncthreads();
    for (int other = 0; other < warps; ++other) size = fmaxf(size, largest[other][lane]);
    if (size > 0 && isfinite(size)) exponent = max(ilogbf(size) - 13, -126);
  }
  if (warp == 0)
    all.exponents[(blockIdx.y * all.elements + column % all.elements) * all.channels + channel] =
        exponent;
  const float scale = ldexpf(1, -exponent);

  for (int first = 0; first < all.length; first += tile_frames) {
    read(first, values);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const bool is_frame = first + warp * steps + step < frames;
      tile[0][warp * steps + step][lane] = is_frame ? scale * values[step].real : 0;
      tile[1][warp * steps + step][lane] = is_frame ? scale * values[step].imaginary : 0;
    }
    __syncthreads();
    for (int row = warp; row < 2 * warp_threads && first + 2 * lane < all.length; row += warps) {
      const int own = blockIdx.x * warp_threads + row / 2;
      if (own >= columns) break;
      const Count matrix = Count{blockIdx.y} * all.elements + own % all.elements;
      auto* out =
          reinterpret_cast<__half2*>(
              all.values + (matrix * all.rows + own / all.elements * 2 + row % 2) * all.pitch() +
              first) +
          lane;
      const float2 pair{tile[row % 2][2 * lane][row / 2], tile[row % 2][2 * lane + 1][row / 2]};
      const __half2 high = __float22half2_rn(pair);
      out[0] = high;
      if (!all.is_split) continue;
      out[all.length / 2] =
          __floats2half2_rn(pair.x - __low2float(high), pair.y - __high2float(high));
      out[all.length] = out[all.length / 2 * 3] = high;
    }
  }
}

// A block takes one first channel with 32 second ones, at 16 elements of one sum. It reads along
// the channels, and writes along the elements.
__global__ void __launch_bounds__(tile_elements* warp_threads)
    add_pairs(const __grid_constant__ SweepCall call, const Matrices all) {
  __shared__ double2 tile[tile_elements][warp_threads + 1];
  const int across = static_cast<int>(divide_up(all.channels, warp_threads));
  const int first = blockIdx.y;
  const int seconds = blockIdx.x % across * warp_threads;
  const int elements = blockIdx.x / across * tile_elements;
  if (seconds + warp_threads <= first) return;
  const int sum = all.first_piece / all.sum_pieces + blockIdx.z;

  int second = seconds + threadIdx.x % warp_threads;
  int element = elements + threadIdx.x / warp_threads;
  double2 total{0, 0};
  const int end = min((sum + 1) * all.sum_pieces - all.first_piece, all.pieces);
  for (int piece = max(sum * all.sum_pieces - all.first_piece, 0);
       piece < end && second < all.channels && element < all.elements; ++piece) {
    const Count matrix = Count{piece} * all.elements + element;
    const auto* row =
        reinterpret_cast<const float2*>(all.products + (matrix * all.rows + 2 * first) * all.rows);
    const float2 with_real = row[second];
    const float2 with_imaginary = row[all.rows / 2 + second];
    const int* exponents = all.exponents + matrix * all.channels;
    const double scale = __longlong_as_double(
        static_cast<long long>(1023 + exponents[first] + exponents[second]) << 52);
    total.x += scale * (static_cast<double>(with_real.x) + with_imaginary.y);
    total.y += scale * (static_cast<double>(with_real.y) - with_imaginary.x);
  }
  tile[threadIdx.x / warp_threads][threadIdx.x % warp_threads] = total;
  __syncthreads();

  second = seconds + threadIdx.x / tile_elements;
  element = elements + threadIdx.x % tile_elements;
  if (second < first || second >= all.channels || element >= all.elements) return;
  total = tile[threadIdx.x % tile_elements][threadIdx.x / tile_elements];
  const Count pair = Count{first} * all.channels - Count{first} * (first + 1) / 2 + second;
  auto& sums = reinterpret_cast<Value<double>*>(
      call.target.data)[(sum * call.target.channels + pair) * call.sweep.elements() +
                        all.first_element + element];
  sums = {sums.real + total.x, second == first ? 0 : sums.imaginary + total.y};
}

}  // namespace

class Correlators::Launcher final : public Fused {
 public:
  Launcher(const Correlation& correlation, const Correlators& owner)
      : correlation_(correlation), owner_(owner) {}

  bool takes_any_batch() const override { return true; }

  void run(const SweepCall& call) override {
    constexpr Count most_pieces = 65535;  // In a grid's height.
    Matrices all = shaped_for(call.target.sum_frames);
    const Count pieces = call.frames / call.target.sum_frames * all.sum_pieces;
    const Count fitting = owner_.matrices_.bytes / bytes_of_one(all);
    const Count elements =
        std::min(correlation_.elements,
                 fitting < warp_threads ? fitting : round_down(fitting, warp_threads));
    const Count at_once = std::min(fitting / elements, most_pieces);
    for (all.first_piece = 0; all.first_piece < pieces; all.first_piece += all.pieces) {
      all.pieces = static_cast<int>(std::min(at_once, pieces - all.first_piece));
      for (all.first_element = 0; all.first_element < correlation_.elements;
           all.first_element += all.elements) {
        all.elements =
            static_cast<int>(std::min(elements, correlation_.elements - all.first_element));
        place(all);
        launch(call, all);
      }
    }
  }

  // cuBLAS loads its kernels at their first use, which would look like a hang in a task.
  void warm_up() const {
    Matrices all = shaped_for(most_split_frames);
    all.pieces = 1;
    all.elements = static_cast<int>(
        std::min(correlation_.elements, owner_.matrices_.bytes / bytes_of_one(all)));
    place(all);
    multiply(all);
  }

 private:
  Matrices shaped_for(Count sum_frames) const {
    Matrices all{static_cast<int>(correlation_.channels),
                 static_cast<int>(round_up(2 * correlation_.channels, 8)), !correlation_.of_bytes};
    all.sum_pieces = static_cast<int>(
        divide_up(sum_frames, all.is_split ? most_split_frames : most_whole_frames));
    all.piece_frames = static_cast<int>(divide_up(sum_frames, all.sum_pieces));
    all.length = static_cast<int>(round_up(all.piece_frames, 16));
    return all;
  }

  static Count bytes_of_one(const Matrices& all) {
    return Count{all.rows} * (2 * all.pitch() + 4 * all.rows) + 4 * all.channels;
  }

  void place(Matrices& all) const {
    const Count rows = Count{all.pieces} * all.elements * all.rows;
    all.values = reinterpret_cast<__half*>(owner_.matrices_.get());
    all.products = reinterpret_cast<float*>(all.values + rows * all.pitch());
    all.exponents = reinterpret_cast<int*>(all.products + rows * all.rows);
  }

  // The two small products come first, so that the large one's rounding does not swallow them.
  void multiply(const Matrices& all) const {
    owner_.blas_->multiply({all.values + (all.is_split ? all.length : 0), all.values, all.products,
                            all.rows, all.is_split ? 3 * all.length : all.length, all.pitch(),
                            all.pieces * all.elements});
  }

  void launch(const SweepCall& call, const Matrices& all) const {
    const dim3 for_rows(divide_up(Count{all.channels} * all.elements, warp_threads), all.pieces);
    lay_out_rows<<<for_rows, warps * warp_threads, 0, owner_.stream_>>>(call, all);
    check(cudaGetLastError(), "start laying out matrices");
    multiply(all);
    const int sums =
        (all.first_piece + all.pieces - 1) / all.sum_pieces - all.first_piece / all.sum_pieces + 1;
    const dim3 for_pairs(
        divide_up(all.channels, warp_threads) * divide_up(all.elements, tile_elements),
        all.channels, sums);
    add_pairs<<<for_pairs, tile_elements * warp_threads, 0, owner_.stream_>>>(call, all);
    check(cudaGetLastError(), "start adding up pairs");
  }

  const Correlation correlation_;
  const Correlators& owner_;
};

std::unique_ptr<Fused> Correlators::plan(const Correlation& correlation, Count batch_bytes) {
  if (!blas_) blas_.emplace(stream_);
  backend_.grow(matrices_, correlation.scratch_bytes(batch_bytes));
  auto launcher = std::make_unique<Launcher>(correlation, *this);
  launcher->warm_up();
  return launcher;
}

}  // namespace spectrad
