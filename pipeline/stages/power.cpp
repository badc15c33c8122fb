// `magnitude` and `power`: the size of each value, and its square.
#include "pipeline/stages/common/squaring.hpp"

namespace spectrad::stages {
namespace {

class Magnitude final : public Stage {
 public:
  explicit Magnitude(const StageOptions& /*unused*/) {}

  void lower(Lowering& chain) const override {
    chain.add(step::Apply{{.kind = Operation::Kind::magnitude}});
    Signal& signal = chain.signal();
    signal.lose_phase();
    if (signal.quantity != Quantity::amplitude) return;
    signal.quantity = Quantity::magnitude;
    signal.lacks_scaling = signal.has_spectrum();
  }

  bool keeps_plain_noise(const Signal& input) const override { return input.has_spectrum(); }
};

class Power final : public Stage {
 public:
  explicit Power(const StageOptions& options) : scaling_(read_scaling(options)) {}

  void lower(Lowering& chain) const override {
    check_squaring(chain, scaling_);
    chain.add(step::Apply{{.kind = Operation::Kind::power}});
    finish_squaring(chain, scaling_, chain.signal().channel_axes);
  }

  bool keeps_plain_noise(const Signal& input) const override { return input.has_spectrum(); }

 private:
  Scaling scaling_;
};

}  // namespace

void add_power(StageKinds& kinds) {
  kinds.push_back({"magnitude", "The absolute value.", {}, maker_of<Magnitude>()});
  kinds.push_back(
      {"power", "The square of the absolute value.", {scaling_option()}, maker_of<Power>()});
}

}  // namespace spectrad::stages
