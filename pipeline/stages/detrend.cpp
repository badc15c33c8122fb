// `detrend`: takes the mean off each frame.
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

class Detrend final : public Stage {
 public:
  explicit Detrend(const StageOptions& /*unused*/) {}

  void lower(Lowering& chain) const override {
    chain.add(step::Detrend{});
    chain.signal().may_be_negative = true;
  }

  bool keeps_plain_noise(const Signal& input) const override { return !input.has_spectrum(); }
};

}  // namespace

void add_detrend(StageKinds& kinds) {
  kinds.push_back({"detrend",
                   "Subtracts the frame's mean, which is found in double precision.",
                   {},
                   maker_of<Detrend>()});
}

}  // namespace spectrad::stages
