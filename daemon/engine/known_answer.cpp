#include "daemon/engine/known_answer.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <random>

#include "pipeline/graph/chain.hpp"
#include "pipeline/graph/sizing.hpp"

namespace spectrad {
namespace {

constexpr Count frame = 256;
constexpr Count frames_asked = 8;
constexpr float tolerance = 1e-4F;

// By the definition of the transform, so that it shares nothing with what it checks.
double power_of(std::span<const std::int16_t> samples, Count bin) {
  const double turn = 2 * std::numbers::pi / frame;
  std::complex<double> sum;
  for (Count index = 0; index < frame; ++index) {
    const double weight = (1 - std::cos(turn * static_cast<double>(index))) / 2 / 32768;
    sum += std::complex<double>(samples[2 * index], samples[2 * index + 1]) * weight *
           std::polar(1.0, -turn * static_cast<double>(index * bin % frame));
  }
  return std::norm(sum);
}

}  // namespace

const KnownAnswer& KnownAnswer::get() {
  static const KnownAnswer known;
  return known;
}

KnownAnswer::KnownAnswer() : samples_(2 * frame * frames_asked), answer_(frame) {
  const InputSignal signal{{{Scalar::i16, true}}};
  const Chain chain{.name = "power",
                    .frame = {frame},
                    .stages = {stage::Window{}, stage::Fft{}, stage::Power{},
                               stage::Reduce{Reduction::average, frames_asked}}};
  plan_ = plan_stream("known answer", signal);
  plan_.products.push_back(plan_product(plan_.name, signal, chain).plan);
  plan_.ring_bytes = ring_step;
  plan_.sizes = choose_task_sizes(plan_, signal.layout.bytes_of(frame * frames_asked), 1);

  std::mt19937 random;
  for (std::int16_t& sample : samples_) sample = static_cast<std::int16_t>(random());
  for (Count bin = 0; bin < frame; ++bin) {
    double sum = 0;
    for (Count index = 0; index < frames_asked; ++index)
      sum += power_of(samples().subspan(2 * frame * index), bin);
    answer_[bin] = static_cast<float>(sum / frames_asked);
  }
}

Work KnownAnswer::work() const {
  const Job job = split_frames(plan_.products.front(), {0, frames_asked});
  Work work{.task = {.channels = {0, 1}, .samples = {0, frame * frames_asked}},
            .parts = {std::make_shared<Part>(Part{job, 1})}};
  work.task.add(job, plan_.products.front());
  return work;
}

bool KnownAnswer::is_right(const Part& part) const {
  const auto* values = reinterpret_cast<const float*>(part.output.get());
  return std::equal(answer_.begin(), answer_.end(), values, [](float right, float value) {
    return std::abs(value - right) <= tolerance * right;
  });
}

}  // namespace spectrad
