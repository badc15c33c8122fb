#include "pipeline/cuda/cufft.hpp"

#include <cufftXt.h>

#include <bit>

namespace spectrad {
namespace {

class CufftPlan {
 public:
  CufftPlan(const Transform& transform, Precision precision, Count batch, const CudaStream& stream)
      : batch_(batch), direction_(transform.inverse ? CUFFT_INVERSE : CUFFT_FORWARD) {
    check(cufftCreate(&handle_), "create a transform");
    check(cufftSetAutoAllocation(handle_, 0), "take over a transform's work area");
    const bool single = precision == Precision::single;
    const cufftType from_real = single ? CUFFT_R2C : CUFFT_D2Z;
    const cufftType from_complex = single ? CUFFT_C2C : CUFFT_Z2Z;
    // NOLINTNEXTLINE(google-runtime-int): cuFFT's own type.
    std::vector<long long> sizes(transform.sizes.begin(), transform.sizes.end());
    const cufftResult status = cufftMakePlanMany64(
        handle_, static_cast<int>(sizes.size()), sizes.data(), nullptr, 1, 0, nullptr, 1, 0,
        transform.real ? from_real : from_complex, batch, &work_bytes_);
    if (status == CUFFT_ALLOC_FAILED || status == CUFFT_INVALID_SIZE) {
      throw Refusal("needs a transform that is too large for the device");
    }
    check(status, "plan a transform");
    check(cufftSetStream(handle_, stream.get()), "bind a transform to its stream");
  }

  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() { check_quietly(cufftDestroy(handle_), "destroy a transform"); }

  Count batch() const { return batch_; }
  Count work_bytes() const { return static_cast<Count>(work_bytes_); }

  void run(std::byte* input, std::byte* output, std::byte* work_area) const {
    if (work_bytes_ > 0) check(cufftSetWorkArea(handle_, work_area), "set a transform's work area");
    check(cufftXtExec(handle_, input, output, direction_), "run a transform");
  }

 private:
  Count batch_;
  int direction_;
  cufftHandle handle_ = 0;
  std::size_t work_bytes_ = 0;
};

// A cuFFT plan has a fixed batch, and blocks vary. So there is a plan for every power of two, and
// a batch runs as its binary digits, largest first, which also keeps each part aligned.
class Cufft final : public Fft {
 public:
  Cufft(const Transform& transform, Precision precision, Count most_at_once,
        const CudaStream& stream, Backend& backend, Scratch& work_area)
      : input_bytes_(transform.points() * real_bytes(precision) * (transform.real ? 1 : 2)),
        output_bytes_(transform.bins() * real_bytes(precision) * 2),
        work_area_(work_area) {
    for (auto batch = static_cast<Count>(std::bit_floor<std::uint64_t>(most_at_once)); batch > 0;
         batch /= 2) {
      plans_.push_back(std::make_unique<CufftPlan>(transform, precision, batch, stream));
      backend.grow(work_area, plans_.back()->work_bytes());
    }
  }

  void run(Count count, std::byte* input, std::byte* output) override {
    for (const auto& plan : plans_) {
      if ((count & plan->batch()) == 0) continue;
      plan->run(input, output, work_area_.get());
      input += plan->batch() * input_bytes_;
      output += plan->batch() * output_bytes_;
    }
  }

 private:
  Count input_bytes_;
  Count output_bytes_;
  const Scratch& work_area_;
  std::vector<std::unique_ptr<CufftPlan>> plans_;
};

}  // namespace

std::unique_ptr<Fft> plan_cufft(const Transform& transform, Precision precision, Count most_at_once,
                                const CudaStream& stream, Backend& backend, Scratch& work_area) {
  return std::make_unique<Cufft>(transform, precision, most_at_once, stream, backend, work_area);
}

}  // namespace spectrad
