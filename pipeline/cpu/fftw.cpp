#include "pipeline/cpu/fftw.hpp"

#include <fftw3.h>

namespace spectrad {
namespace {

struct Single {
  using Real = float;
  using Complex = fftwf_complex;
  using Plan = fftwf_plan;
  static constexpr auto plan_complex = fftwf_plan_dft;
  static constexpr auto plan_real = fftwf_plan_dft_r2c;
  static constexpr auto run_complex = fftwf_execute_dft;
  static constexpr auto run_real = fftwf_execute_dft_r2c;
  static constexpr auto destroy = fftwf_destroy_plan;
};

struct Double {
  using Real = double;
  using Complex = fftw_complex;
  using Plan = fftw_plan;
  static constexpr auto plan_complex = fftw_plan_dft;
  static constexpr auto plan_real = fftw_plan_dft_r2c;
  static constexpr auto run_complex = fftw_execute_dft;
  static constexpr auto run_real = fftw_execute_dft_r2c;
  static constexpr auto destroy = fftw_destroy_plan;
};

// One plan for one array, run on each array of a batch in turn.
template <class Api>
class Fftw final : public Fft {
  using Real = typename Api::Real;
  using Complex = typename Api::Complex;

 public:
  explicit Fftw(const Transform& transform)
      : real_(transform.real),
        input_bytes_(transform.points() * Count{sizeof(Real)} * (real_ ? 1 : 2)),
        output_bytes_(transform.bins() * Count{sizeof(Complex)}) {
    const std::vector<int> sizes(transform.sizes.begin(), transform.sizes.end());
    const auto rank = static_cast<int>(sizes.size());
    // FFTW's vector code needs 16 bytes of alignment, which odd sizes give only the first array.
    const bool aligned = input_bytes_ % 16 == 0 && output_bytes_ % 16 == 0;
    const unsigned flags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT | (aligned ? 0 : FFTW_UNALIGNED);
    // An estimate looks at the arrays' addresses alone, so these stand in for them.
    alignas(fftw_alignment) Complex input{};
    alignas(fftw_alignment) Complex output{};
    plan_ = real_ ? Api::plan_real(rank, sizes.data(), &input[0], &output, flags)
                  : Api::plan_complex(rank, sizes.data(), &input, &output,
                                      transform.inverse ? FFTW_BACKWARD : FFTW_FORWARD, flags);
    if (plan_ == nullptr) throw Refusal("needs a transform that FFTW cannot plan");
  }

  Fftw(const Fftw&) = delete;
  Fftw& operator=(const Fftw&) = delete;
  ~Fftw() override { Api::destroy(plan_); }

  void run(Count count, std::byte* input, std::byte* output) override {
    for (Count index = 0; index < count; ++index, input += input_bytes_, output += output_bytes_) {
      if (real_) {
        Api::run_real(plan_, reinterpret_cast<Real*>(input), reinterpret_cast<Complex*>(output));
      } else {
        Api::run_complex(plan_, reinterpret_cast<Complex*>(input),
                         reinterpret_cast<Complex*>(output));
      }
    }
  }

 private:
  bool real_;
  Count input_bytes_;
  Count output_bytes_;
  typename Api::Plan plan_;
};

}  // namespace

std::unique_ptr<Fft> plan_fftw(const Transform& transform, Precision precision) {
  if (precision == Precision::single) return std::make_unique<Fftw<Single>>(transform);
  return std::make_unique<Fftw<Double>>(transform);
}

}  // namespace spectrad
