// `above`: 1 for each value that is above a level, and 0 for the others. Its average is occupancy.
#include "pipeline/stages/common/levels.hpp"

namespace spectrad::stages {
namespace {

class Above final : public Stage {
 public:
  explicit Above(const StageOptions& options) : level_(options.require("level")) {}

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    if (signal.complex) chain.refuse("real values: put power or magnitude before it");
    chain.add(Routine{.name = "above",
                      .shape = signal.shape(),
                      .arguments = pack(level_.in_unit_of(signal)),
                      .normalises = true});
    signal.lose_phase();
    signal.quantity = Quantity::magnitude;
    signal.unit = "share";
  }

 private:
  Level level_;
};

}  // namespace

void add_above(StageKinds& kinds) {
  kinds.push_back({"above",
                   "1 where a value is above a level, and 0 elsewhere, so that an average is the "
                   "share of time.",
                   {{.name = "level",
                     .type = level_type(),
                     .help = "In the unit of the values.",
                     .is_required = true,
                     .is_live = true}},
                   maker_of<Above>()});
}

}  // namespace spectrad::stages
