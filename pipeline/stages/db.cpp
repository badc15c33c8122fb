// `db`: powers or magnitudes in decibels.
#include <fmt/core.h>

#include <cmath>

#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

class Decibels final : public Stage {
 public:
  explicit Decibels(const StageOptions& options)
      : reference_(as_positive(options.value("reference"))) {}

  void lower(Lowering& chain) const override {
    chain.need_levels();
    Signal& signal = chain.signal();
    const double factor = signal.quantity == Quantity::power ? 10 : 20;
    chain.add(step::Apply{{.kind = Operation::Kind::decibels,
                           .factor = factor,
                           .offset = -factor * std::log10(reference_)}});
    signal.quantity = Quantity::decibels;
    signal.unit = reference_ == 1 ? fmt::format("dB({})", signal.unit)
                                  : fmt::format("dB({} {})", reference_, signal.unit);
  }

  bool keeps_plain_noise(const Signal& input) const override { return input.has_spectrum(); }

 private:
  double reference_;
};

}  // namespace

void add_db(StageKinds& kinds) {
  kinds.push_back({"db",
                   "Decibels: 10 log10 of a power, or 20 log10 of a magnitude.",
                   {{"reference", value_type::number(), "1", "The value that reads 0 dB."}},
                   maker_of<Decibels>()});
}

}  // namespace spectrad::stages
