// `db`: powers or magnitudes in decibels.
#include <fmt/core.h>

#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

class Decibels final : public Stage {
 public:
  explicit Decibels(const StageOptions& options) {
    const Setting reference = options.value("reference");
    const bool is_short_form = lower_case(reference.text) == "dbm";
    if (!is_short_form) reference_ = as_positive(reference);
    if (!is_short_form && options.choice("unit") == 0) {
      if (const Setting* ohms = options.find("ohms")) ohms->refuse("ohms goes with unit: dBm");
      return;
    }
    if (reference_ != 1) reference.refuse("dBm has its own reference, which is 1 mW");
    ohms_ = as_positive(options.value("ohms"));
  }

  void lower(Lowering& chain) const override {
    chain.need_levels();
    Signal& signal = chain.signal();
    const double factor = signal.quantity == Quantity::power ? 10 : 20;
    const double offset = ohms_ ? to_milliwatts(chain, *ohms_) : -factor * std::log10(reference_);
    chain.add(step::Apply{{.kind = Operation::Kind::decibels, .factor = factor, .offset = offset}});
    signal.quantity = Quantity::decibels;
    if (ohms_) return;
    signal.unit = reference_ == 1 ? fmt::format("dB({})", signal.unit)
                                  : fmt::format("dB({} {})", reference_, signal.unit);
  }

  bool keeps_plain_noise(const Signal& input) const override { return input.has_spectrum(); }

 private:
  // Gives the signal its new unit, and returns the decibels that are to be added.
  static double to_milliwatts(Lowering& chain, double ohms) {
    Signal& signal = chain.signal();
    if (signal.lacks_scaling) {
      chain.remarks().warnings.emplace_back(
          "levels in dBm are true only behind power: spectrum or power: density, unless a table "
          "has scaled them");
    }
    for (const auto& [volts, decibels] :
         {std::pair<std::string, double>("V", 0), {"mV", -60}, {"uV", -120}, {"µV", -120}}) {
      for (const std::string per : {"", "/Hz"}) {
        if (signal.unit !=
            fmt::format("{}{}{}", volts, signal.quantity == Quantity::power ? "^2" : "", per))
          continue;
        signal.unit = "dBm" + per;
        return decibels + 30 - 10 * std::log10(ohms);
      }
    }
    chain.refuse(fmt::format(
        "volts for dBm, where it has {}: give the input unit: V, and the scale that makes it true",
        signal.unit));
  }

  double reference_ = 1;
  std::optional<double> ohms_;  // For dBm.
};

}  // namespace

void add_db(StageKinds& kinds) {
  using namespace value_type;
  kinds.push_back(
      {"db",
       "Decibels: 10 log10 of a power, or 20 log10 of a magnitude.",
       {{"reference", number(), "1", "The value that reads 0 dB."},
        {"unit", choice({"dB", "dBm"}), "dB", "With dBm, volts become the power in a load."},
        {"ohms", number(), "50", "That load's resistance."}},
       maker_of<Decibels>()});
}

}  // namespace spectrad::stages
