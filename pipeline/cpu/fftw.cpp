#include "pipeline/cpu/fftw.hpp"

#include <fftw3.h>

#include <ctime>
#include <utility>

#include "pipeline/base/clock.hpp"
#include "pipeline/link/cache.hpp"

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
  static constexpr auto limit_time = fftwf_set_timelimit;
  static constexpr auto learn = fftwf_import_wisdom_from_string;
  static constexpr auto tell = fftwf_export_wisdom_to_string;
  static constexpr const char* wisdom = "fftw-single";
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
  static constexpr auto limit_time = fftw_set_timelimit;
  static constexpr auto learn = fftw_import_wisdom_from_string;
  static constexpr auto tell = fftw_export_wisdom_to_string;
  static constexpr const char* wisdom = "fftw-double";
};

// Measured plans are faster than estimated ones, and are kept between starts. No start spends much
// longer than this on new ones; the rest are estimated until a later start.
constexpr Seconds measuring_budget{2};
Seconds measured_for{};

bool is_worth_measuring(const Transform& transform) {
  return transform.sizes.size() == 1 && transform.points() >= 512 &&
         transform.points() <= 1 << 20 && has_cache();
}

// True if other programs took the processor away for much of the time that `work` ran.
template <class Work>
bool is_disturbed(Work work) {
  const auto own_time = [] {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  const auto [own_start, start] = std::pair(own_time(), Clock::now());
  work();
  return Seconds(own_time() - own_start) < 0.85 * Seconds(Clock::now() - start);
}

bool machine_is_busy() {
  static const bool is_busy = is_disturbed([] {
    for (const Instant end = Clock::now() + std::chrono::milliseconds(30); Clock::now() < end;) {
    }
  });
  return is_busy;
}

// Null if there is no time for it. `plan(flags)` may write to its arrays.
//
// A plan that was measured on a busy machine can be a quarter slower. Those are kept apart, and
// serve only while the machine is busy again. FFTW exports all that it knows, so once it knows one
// of them, all later plans go to their file.
template <class Api, class Plan>
typename Api::Plan plan_by_measuring(Plan plan) {
  static bool knows_doubtful = false;
  const auto file = [] { return std::string(Api::wisdom) + (knows_doubtful ? ".busy" : ".quiet"); };
  const auto learn = [&] { return Api::learn(read_cached(file()).c_str()); };
  [[maybe_unused]] static const int learnt = learn();
  Api::limit_time(measuring_budget.count() / 2);
  auto found = plan(FFTW_MEASURE | FFTW_WISDOM_ONLY);
  if (found == nullptr && machine_is_busy() && !std::exchange(knows_doubtful, true)) {
    learn();
    found = plan(FFTW_MEASURE | FFTW_WISDOM_ONLY);
  }
  if (found != nullptr || measured_for > measuring_budget) return found;
  const Instant start = Clock::now();
  knows_doubtful |= is_disturbed([&] { found = plan(FFTW_MEASURE); });
  measured_for += Clock::now() - start;
  learn();  // Another worker may have added to it.
  const std::unique_ptr<char, decltype(&std::free)> wisdom(Api::tell(), std::free);
  if (wisdom) write_cached(file(), wisdom.get());
  return found;
}

// One plan for one array, run on each array of a batch in turn.
template <class Api>
class Fftw final : public Fft {
  using Real = typename Api::Real;
  using Complex = typename Api::Complex;

 public:
  Fftw(const Transform& transform, bool in_batches)
      : real_(transform.real),
        input_bytes_(transform.points() * Count{sizeof(Real)} * (real_ ? 1 : 2)),
        output_bytes_(transform.bins() * Count{sizeof(Complex)}) {
    const std::vector<int> sizes(transform.sizes.begin(), transform.sizes.end());
    const auto rank = static_cast<int>(sizes.size());
    // FFTW's vector code needs 16 bytes of alignment, which odd sizes give only the first array.
    const bool aligned = !in_batches || (input_bytes_ % 16 == 0 && output_bytes_ % 16 == 0);
    // An estimate looks at the arrays' addresses alone, so small ones stand in for them.
    const bool measures = is_worth_measuring(transform);
    const Count room = round_up(measures ? output_bytes_ : 1, fftw_alignment);
    const std::unique_ptr<void, decltype(&std::free)> arrays(
        std::aligned_alloc(fftw_alignment, 2 * room), std::free);
    auto* input = static_cast<Complex*>(arrays.get());
    Complex* output = input + room / sizeof(Complex);
    const auto plan = [&](unsigned effort) {
      const unsigned flags = effort | FFTW_DESTROY_INPUT | (aligned ? 0 : FFTW_UNALIGNED);
      const int sign = transform.inverse ? FFTW_BACKWARD : FFTW_FORWARD;
      return real_ ? Api::plan_real(rank, sizes.data(), input[0], output, flags)
                   : Api::plan_complex(rank, sizes.data(), input, output, sign, flags);
    };
    plan_ = measures ? plan_by_measuring<Api>(plan) : nullptr;
    if (plan_ == nullptr) plan_ = plan(FFTW_ESTIMATE);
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

std::unique_ptr<Fft> plan_fftw(const Transform& transform, Precision precision, bool in_batches) {
  if (precision == Precision::single) return std::make_unique<Fftw<Single>>(transform, in_batches);
  return std::make_unique<Fftw<Double>>(transform, in_batches);
}

}  // namespace spectrad
