#include "pipeline/graph/pieces.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// It fits one message of a broker with the usual settings.
constexpr double liked_bytes = MiB - 8 * KiB;

// The overhang is sent twice.
constexpr Count own_per_overhang = 4;

double result_bytes_per_sample(const RingPlan& plan, const ProductPlan& product) {
  return static_cast<double>(product.result_channels(plan.layout.channels) *
                             product.result_bytes()) /
         static_cast<double>(product.footprint.hop) / static_cast<double>(product.result_frames);
}

}  // namespace

Cutting plan_pieces(const RingPlan& plan, double liked_seconds) {
  Cutting cutting{plan.layout.granule_samples()};
  double bytes_per_sample = plan.layout.bytes_per_sample();
  for (const ProductPlan& product : plan.products) {
    if (product.result_frames == all_frames) {
      throw Refusal(
          fmt::format("{} reduces all of a segment, but each daemon of a pool sees only pieces of "
                      "it; give a number of frames, or a duration",
                      product.name));
    }
    if (product.aligned_seconds) {
      throw Refusal(
          fmt::format("{} is aligned to UTC, but the pieces of a pool all have one length, and "
                      "would cut through its results; leave out align, or use one daemon",
                      product.name));
    }
    if (product.marks) {
      throw Refusal(
          fmt::format("{} detects, but an event may run through pieces that different daemons of a "
                      "pool get; detect on one daemon that sees the whole stream",
                      product.name));
    }
    const auto [span, hop, points, origin, group] = product.footprint;
    cutting.overhang =
        std::max(cutting.overhang, round_up(span - hop, plan.layout.granule_samples()));
    bytes_per_sample = std::max(bytes_per_sample, result_bytes_per_sample(plan, product));
    const bool is_long = hop > limits::piece_bytes / product.result_frames;
    if (!is_long)
      cutting.step = std::lcm(cutting.step, hop * std::lcm(product.result_frames, group));
    if (is_long || static_cast<double>(cutting.step + cutting.overhang) * bytes_per_sample >
                       limits::piece_bytes) {
      throw Refusal(
          fmt::format("a piece holds whole results of every product, and with {} it or its results "
                      "would pass the limit of {}; average less, or make each product's samples a "
                      "result a multiple of the next's",
                      product.name, format_bytes(limits::piece_bytes)));
    }
  }
  double liked = liked_bytes / bytes_per_sample - static_cast<double>(cutting.overhang);
  if (plan.sample_rate.is_known()) liked = std::min(liked, liked_seconds * plan.sample_rate);
  const auto most = static_cast<Count>(limits::piece_bytes / bytes_per_sample) - cutting.overhang;
  const Count wanted = std::max(static_cast<Count>(liked), own_per_overhang * cutting.overhang);
  cutting.own = std::max(cutting.step, round_down(std::min(wanted, most), cutting.step));
  return cutting;
}

}  // namespace spectrad
