#include "daemon/engine/running_sums.hpp"

#include <utility>

namespace spectrad {
namespace {

Count reals_in_sum(const ProductPlan& product, Count channels) {
  return product.sum_channels(channels) * product.sum_reals();
}

std::span<const double> partial_sum(const Part& part, Count offset, const ProductPlan& product) {
  return {reinterpret_cast<const double*>(part.output.get() + offset),
          static_cast<std::size_t>(reals_in_sum(product, part.channels))};
}

}  // namespace

RunningSums::RunningSums(const RingPlan& plan, Ring& ring, Tally& tally)
    : plan_(plan),
      ring_(ring),
      tally_(tally),
      sums_(plan.products.size(), std::vector<Copy>(plan.tasks_per_block())) {}

std::vector<Work> RunningSums::take_steps() {
  std::vector<Work> finishing;
  for (; !steps_.empty(); steps_.pop_front()) {
    const Step& step = steps_.front();
    if (step.input && step.input->state == Part::State::awaited) break;
    take(step, finishing);
  }
  return finishing;
}

std::optional<Count> RunningSums::earliest_block() const {
  return steps_.empty() ? std::nullopt : std::optional(steps_.front().block);
}

void RunningSums::take(const Step& step, std::vector<Work>& finishing) {
  const ProductPlan& product = plan_.products[step.product];
  Copy& sum = sums_[step.product][step.task];
  const Part* input = step.input.get();
  // A sum that lacks some of its frames is left empty, and its result fails.
  const bool done = input != nullptr && input->state == Part::State::done;
  if (input != nullptr && !done) sum = {};
  if (done && input->job.head_frames > 0 && sum.data) {
    merge(product.folding(), partial_sum(*input, 0, product),
          reinterpret_cast<double*>(sum.data.get()));
  }
  if (step.result && !sum.data) step.result->state = Part::State::failed;
  if (step.result && sum.data) finishing.push_back(finishing_work(step, std::exchange(sum, {})));
  if (done && input->job.tail_frames > 0) {
    const auto tail =
        partial_sum(*input, JobLayout(product, input->job, input->channels).tail, product);
    sum = copier_.copy(std::as_bytes(tail));
  }
  if (input != nullptr) {
    non_finite_ += input->non_finite_samples;
    tally_.non_finite_samples += input->non_finite_samples;
  }
  if (step.keep_position) ring_.release(*step.keep_position);
  if (step.ending) {
    step.ending->state = Part::State::done;
    step.ending->non_finite_samples = non_finite_;
    if (step.keep_position) non_finite_ = 0;
  }
}

Work RunningSums::finishing_work(const Step& step, Copy sum) const {
  Work work{.task = {.kind = Task::Kind::finish, .channels = plan_.task_channels(step.task)},
            .parts = {step.result},
            .block = step.block,
            .samples = step.summed_samples,
            .sum = std::move(sum)};
  work.task.add(step.result->job, plan_.products[step.product]);
  return work;
}

std::vector<double> RunningSums::sum_of(Count product) const {
  std::vector<double> whole;
  for (const Copy& sum : sums_[product]) {
    if (!sum.data) return {};
    const auto* first = reinterpret_cast<const double*>(sum.data.get());
    whole.insert(whole.end(), first, first + sum.size / Count{sizeof(double)});
  }
  return whole;
}

void RunningSums::restore(Count product, std::span<const double> sum) {
  const ProductPlan& plan = plan_.products[product];
  if (sum.empty() || std::ssize(sum) != reals_in_sum(plan, plan_.layout.channels)) return;
  for (Count task = 0; task < plan_.tasks_per_block(); ++task) {
    const std::span own = sum.first(reals_in_sum(plan, plan_.task_channels(task).count));
    sums_[product][task] = copier_.copy(std::as_bytes(own));
    sum = sum.subspan(own.size());
  }
}

}  // namespace spectrad
