#include "daemon/engine/known_answer.hpp"

#include <algorithm>
#include <complex>
#include <numbers>
#include <random>

#include "pipeline/graph/planner.hpp"
#include "pipeline/graph/sizing.hpp"

namespace spectrad {
namespace {

constexpr Count frame = 256;
constexpr Count frames_asked = 8;
constexpr float tolerance = 1e-4F;

constexpr double turn = 2 * std::numbers::pi / frame;

double weight_at(Count index) {
  return (1 - std::cos(turn * static_cast<double>(index))) / 2;
}

// By the definition of the transform, so that it shares nothing with what it checks.
double power_of(std::span<const std::int16_t> samples, Count bin) {
  std::complex<double> sum;
  for (Count index = 0; index < frame; ++index) {
    const double weight = weight_at(index) / 32768;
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
  std::vector<double> weights(frame);
  for (Count index = 0; index < frame; ++index) weights[index] = weight_at(index);
  Lowering chain(signal, framed(signal, {frame}, frame), {"power", {frame, frame, frame}});
  chain.add(weigh(0, share(std::move(weights))));
  chain.add(step::Transform{{0}});
  chain.add(step::Apply{{.kind = Operation::Kind::power}});
  chain.reduce(Reduction::average, {frames_asked});
  plan_ = plan_ring("known answer", signal);
  plan_.products.push_back(chain.plan());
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
