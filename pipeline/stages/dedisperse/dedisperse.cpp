// `dedisperse`: takes out the delay that plasma gives to lower frequencies.
#include <fmt/core.h>

#include "pipeline/base/values.hpp"
#include "pipeline/stages/dedisperse/coherent.hpp"
#include "pipeline/stages/dedisperse/incoherent.hpp"

namespace spectrad::stages {
namespace {

double as_dm(const Setting& setting) {
  const double dm = as_number(setting);
  if (dm < 0 || dm > 1e6) setting.expected("a dispersion measure from 0 to 1e6");
  return dm;
}

class Dedisperse final : public Stage {
 public:
  explicit Dedisperse(const StageOptions& options) {
    constexpr std::size_t most_listed = 4096;
    const Setting& given = options.one_of({"dm", "to"});
    if (given.key == "to") {
      trials_ = {{as_dm(options.value("from")), as_dm(given)}, true, true};
      if (trials_.dms.back() <= trials_.dms.front()) given.expected("above from");
      return;
    }
    if (const Setting* from = options.find("from"))
      from->refuse("from goes with to, in place of dm");
    if (given.items().empty() || given.items().size() > most_listed)
      given.expected(
          fmt::format("a number, or a list of 1 to {}; from and to give more", most_listed));
    for (const Setting& item : given.items()) trials_.dms.push_back(as_dm(item));
    trials_.has_axis = given.kind == Setting::Kind::list;
  }

  void lower(Lowering& chain) const override {
    if (reads_series(chain.signal())) return incoherent_.lower(chain, trials_);
    if (trials_.has_axis)
      chain.refuse("a spectrum's powers for several trials: put fft and power before it");
    coherent_.lower(chain, trials_.dms.front());
  }

  bool reads_series(const Signal& input) const override {
    return input.quantity != Quantity::amplitude;
  }

 private:
  Trials trials_;
  CoherentDedisperser coherent_;
  IncoherentDedisperser incoherent_;
};

}  // namespace

void add_dedisperse(StageKinds& kinds) {
  using namespace value_type;
  kinds.push_back(
      {"dedisperse",
       "Takes out dispersion: from samples coherently, and from a spectrum's powers by summing the "
       "shifted bins.",
       {{"dm", list_of(number(), "a number, or a list of them"), "",
         "The dispersion measure, in pc/cm^3; a list gives an axis named dm."},
        {"from", number(), "0", "The first of a range of trials, which are spaced for you."},
        {"to", number(), "", "The last of that range."}},
       maker_of<Dedisperse>()});
}

}  // namespace spectrad::stages
