// `kurtosis`: tells interference from noise by how the powers of a bin spread over many frames.
// The devices add up the powers and their squares, and a routine turns those sums into the
// estimate.
#include "pipeline/stages/common/reduction_options.hpp"

namespace spectrad::stages {
namespace {

class Kurtosis final : public Stage {
 public:
  explicit Kurtosis(const StageOptions& options) : length_(read_reduction_length(options)) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (signal.quantity != Quantity::power) chain.refuse("powers: put power before it");
    chain.need_levels();
    chain.drop_scaling();
    chain.reduce(Reduction::moments, length_);
    if (signal.timing.frames < 2) chain.refuse("at least 2 frames");
    chain.add(Routine{.name = "kurtosis",
                      .shape = signal.shape(),
                      .channels = {signal.has_weights ? 2 : 1, 1},
                      .reads_any_source = true,
                      .normalises = true});
    signal.quantity = Quantity::magnitude;
    signal.unit = "SK";
  }

  bool reduces() const override { return true; }

 private:
  ReductionLength length_;
};

}  // namespace

void add_kurtosis(StageKinds& kinds) {
  kinds.push_back({"kurtosis", "The spectral kurtosis of each power over several frames.",
                   reduction_options(), maker_of<Kurtosis>()});
}

}  // namespace spectrad::stages
