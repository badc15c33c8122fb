// `weighting`: the frequency weightings of sound level meters, as IEC 61672-1 gives them.
#include <cmath>

#include "pipeline/stages/common/levels.hpp"

namespace spectrad::stages {
namespace {

// The gain for an amplitude. It is 1 at 1 kHz.
double weighting_gain(bool is_a, double frequency) {
  const double square = frequency * frequency;
  const auto pole = [square](double at) { return square + at * at; };
  constexpr double highest_pole = 12194.217;
  const double of_c = highest_pole * highest_pole * square / (pole(20.599) * pole(highest_pole));
  if (!is_a) return of_c * std::pow(10, 0.062 / 20);
  return of_c * square / std::sqrt(pole(107.653) * pole(737.862)) * std::pow(10, 2.0 / 20);
}

class Weighting final : public Stage {
 public:
  explicit Weighting(const StageOptions& options) : is_a_(options.choice("curve") == 0) {}

  void lower(Lowering& chain) const override {
    const Signal& signal = chain.signal();
    const Axis& axis = frequency_axis(chain).axis;
    if (signal.quantity == Quantity::decibels) chain.refuse("linear values: put it before db");
    if (!signal.timing.sample_rate.is_known()) chain.refuse("the stream's sample_rate");
    const double offset = common_frequency(chain);
    std::vector<double> gains(axis.size);
    for (Count place = 0; place < axis.size; ++place) {
      gains[place] = std::pow(weighting_gain(is_a_, offset + axis.value(place)),
                              signal.quantity == Quantity::power ? 2 : 1);
    }
    chain.add(weigh(static_cast<int>(signal.axes.size()) - 1, share(std::move(gains))));
  }

 private:
  bool is_a_;
};

}  // namespace

void add_weighting(StageKinds& kinds) {
  kinds.push_back({"weighting",
                   "Weights a spectrum as a sound level meter does.",
                   {{"curve", value_type::choice({"a", "c"}), "a", "The curve of IEC 61672-1."}},
                   maker_of<Weighting>()});
}

}  // namespace spectrad::stages
