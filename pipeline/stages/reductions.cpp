// `average`, `max` and `min`: one result for every so many frames.
#include "pipeline/stages/common/reduction_options.hpp"

namespace spectrad::stages {
namespace {

class Reduce final : public Stage {
 public:
  Reduce(const StageOptions& options, Reduction reduction)
      : reduction_(reduction), length_(read_reduction_length(options)) {}

  void lower(Lowering& chain) const override {
    const Signal& signal = chain.signal();
    if (reduction_ != Reduction::average && signal.complex) {
      chain.refuse(signal.quantity == Quantity::power
                       ? "real values: put magnitude before it"
                       : "real values: put magnitude or power before it");
    }
    if (reduction_ == Reduction::average && signal.quantity == Quantity::decibels) {
      chain.remarks().warnings.emplace_back(
          "averaging decibels reads noise 2.5 dB low; put db after average to average the power");
    }
    chain.reduce(reduction_, length_);
  }

  bool reduces() const override { return true; }

  bool keeps_plain_noise(const Signal& input) const override {
    return reduction_ == Reduction::average && input.quantity == Quantity::power;
  }

 private:
  Reduction reduction_;
  ReductionLength length_;
};

}  // namespace

void add_reductions(StageKinds& kinds) {
  kinds.push_back({"average", "The mean of each value over several frames.", reduction_options(),
                   maker_of<Reduce>(Reduction::average)});
  kinds.push_back({"max", "The greatest of each value over several frames.", reduction_options(),
                   maker_of<Reduce>(Reduction::max)});
  kinds.push_back({"min", "The least of each value over several frames.", reduction_options(),
                   maker_of<Reduce>(Reduction::min)});
}

}  // namespace spectrad::stages
