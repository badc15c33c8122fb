// `polyphase`: the filter of a polyphase filter bank, which stands in the place of a window.
// Its routine weighs `taps` frames' worth of samples, and adds them up into one frame.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/common/window_shapes.hpp"

namespace spectrad::stages {
namespace {

constexpr Count most_taps = 1024;

// A sinc under the symmetric form of the window, with an energy of 1.
std::vector<double> make_prototype(WindowShape shape, Count size, Count taps) {
  std::vector<double> weights = make_window(shape, size * taps - 1);
  weights.push_back(weights.front());
  long double energy = 0;
  for (Count index = 0; index < size * taps; ++index) {
    const double angle = std::numbers::pi * static_cast<double>(2 * index + 1 - size * taps) /
                         static_cast<double>(2 * size);
    weights[index] *= angle == 0 ? 1 : std::sin(angle) / angle;
    energy += weights[index] * weights[index];
  }
  for (double& weight : weights) weight /= std::sqrt(static_cast<double>(energy));
  return weights;
}

class Polyphase final : public Stage {
 public:
  explicit Polyphase(const StageOptions& options)
      : taps_(options.integer("taps")), baseband_(options.flag("baseband")) {
    const Setting window = options.value("window");
    if (window.kind != Setting::Kind::map) {
      window_ = read_window_shape(window, nullptr);
      return;
    }
    const Options shape(window, window_shape_options());
    window_ = read_window_shape(shape.value("name"), shape.find("beta"));
  }

  void lower(Lowering& chain) const override {
    if (!chain.has_only_filtered() || chain.next_stage() != "fft") {
      throw Refusal(
          "has to come first, in the place of window, with fft right after it; only zoom can be "
          "before it, and delay and dedisperse");
    }
    Signal& signal = chain.signal();
    if (signal.axes.size() > 1) chain.refuse("a frame of one axis");
    AxisState& time = signal.axes.front();
    const Count size = time.axis.size;
    if (size < 2 || size * taps_ < 4 || size > limits::whole_frame_samples / taps_) {
      chain.refuse(fmt::format("a filter of 4 to {} samples, which is taps times the frame",
                               limits::whole_frame_samples));
    }
    time.taper = prototype_.get(size, [&] { return share(make_prototype(window_, size, taps_)); });
    chain.reach(size * taps_);
    chain.add(Routine{.name = "polyphase",
                      .shape = {size},
                      .complex = signal.complex,
                      .tables = {{time.taper}},
                      .reads_any_source = true,
                      .gain = std::ranges::max(*time.taper),
                      .terms = static_cast<double>(taps_)});
    if (baseband_) {
      chain.after_transform([step = mix_down(time.axis, signal.timing.sample_rate)](
                                Lowering& later) { later.add(step); });
    }
    if (chain.remarks().how_to_read_less.empty()) chain.remarks().how_to_read_less = "fewer taps";
  }

  bool keeps_plain_noise(const Signal& /*input*/) const override { return true; }

 private:
  // Behind a filter, the frame's values are several samples apart, and the first is delayed.
  static step::Apply mix_down(const Axis& time, double sample_rate) {
    return {{.kind = Operation::Kind::mix_down,
             .table = {.strides = {1}},
             .mixer = {time.size, time.size * std::llround(time.step * sample_rate),
                       std::llround(time.start * sample_rate)}}};
  }

  Count taps_;
  bool baseband_;
  WindowShape window_;
  Memo<Count, Values> prototype_;  // By the size of the frame.
};

}  // namespace

void add_polyphase(StageKinds& kinds) {
  const OptionTable& shape = window_shape_options();
  kinds.push_back(
      {"polyphase",
       "A polyphase filter bank, in the place of window and with fft right after it.",
       {{"taps", value_type::integer(1, most_taps), "16", "The filter's length, in frames."},
        {"window",
         value_type::any_of({shape.front().type, value_type::map_of(shape, "")},
                            "a window's name, or its name and beta"),
         "hann", "The window of the filter."},
        {"baseband", value_type::flag(), "false",
         "Measures phases from the stream's sample 0, and not from the start of each frame."}},
       maker_of<Polyphase>()});
}

}  // namespace spectrad::stages
