#include "pipeline/stages/detect/false_alarms.hpp"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/owens_t.hpp>
#include <cmath>
#include <complex>
#include <numbers>

namespace spectrad {
namespace {

namespace math = boost::math;
constexpr math::policies::policy<math::policies::promote_double<false>> in_double;

constexpr Count most_lags = 128;
constexpr Count most_distance = 12;    // No window ties bins that lie further apart.
constexpr Count points_a_frame = 256;  // Windows are smooth, so sums over so many of them do.
constexpr double largest_shape = 1e6;  // From here on, the distribution is as good as normal.

Count in_lags(const NoiseModel& model, Count frames) {
  return std::max<Count>(1, (frames + model.lag_frames / 2) / model.lag_frames);
}

double correlation(const NoiseModel& model, Count lag) {
  return std::abs(lag) < std::ssize(model.along_time) ? model.along_time[std::abs(lag)] : 0;
}

// The covariance of two sums of so many powers, which begin `apart`.
double covariance(const NoiseModel& model, Count length, Count apart) {
  double sum = 0;
  for (Count lag = -most_lags; lag <= most_lags; ++lag) {
    const Count pairs = std::max<Count>(0, length - std::abs(lag - apart));
    sum += static_cast<double>(pairs) * std::pow(correlation(model, lag), 2);
  }
  return sum;
}

// An average of powers whose mean is 1, as the shifted gamma distribution that has its first three
// cumulants. That is exact for frames that do not overlap, and close in the upper tail otherwise.
class Average {
 public:
  Average(const NoiseModel& model, Count frames) {
    const Count length = in_lags(model, frames);
    const Count reach = std::ssize(model.along_time) - 1;
    double triples = 0;
    for (Count one = -reach; one <= reach; ++one) {
      for (Count other = -reach; other <= reach; ++other) {
        const auto [least, most] = std::minmax({Count{0}, one, other});
        triples += static_cast<double>(std::max<Count>(0, length - most + least)) *
                   correlation(model, one) * correlation(model, other) *
                   correlation(model, one - other);
      }
    }
    const double pairs = covariance(model, length, 0);
    shape_ = std::min(largest_shape, std::pow(pairs, 3) / (triples * triples));
    scale_ = std::sqrt(pairs / shape_) / static_cast<double>(length);
    shift_ = 1 - shape_ * scale_;
  }

  double quantile(double share) const {
    return shift_ + scale_ * math::gamma_p_inv(shape_, share, in_double);
  }

  double share_above(double level) const {
    return math::gamma_q(shape_, std::max(0.0, (level - shift_) / scale_), in_double);
  }

  // The share of hits whose neighbour is none. The roots of such values are nearly normal, and
  // the correlation of those is found from what a hit makes one expect of its neighbour.
  double share_alone(double hit_rate, double of_powers) const {
    const double level = math::gamma_q_inv(shape_, hit_rate, in_double);
    const double expected = of_powers * level + (1 - of_powers) * shape_;
    const double tie =
        (std::sqrt(expected) - std::sqrt(shape_)) / (std::sqrt(level) - std::sqrt(shape_));
    const double sigmas = std::numbers::sqrt2 * math::erfc_inv(2 * hit_rate, in_double);
    const double slope = std::sqrt(std::max(0.0, (1 - tie) / (1 + tie)));
    return 2 * math::owens_t(sigmas, slope, in_double) / hit_rate;
  }

 private:
  double shape_;
  double scale_;
  double shift_;
};

struct Estimate {
  double level;
  double probability;
};

// What the median may come out as, given that one of its cells is a hit.
std::vector<Estimate> medians(const NoiseModel& model, const Average& average, Cells reference) {
  double ties = 1;
  for (Count distance = reference.stride; distance <= most_distance; distance += reference.stride)
    ties += 4 / std::numbers::pi * std::asin(std::min(1.0, model.across_bins[distance - 1]));
  // The share of the distribution that lies below it has a beta distribution.
  const double cells = std::max(3.0, static_cast<double>(reference.count) / ties);
  const double below = (cells + 1) / 2;
  const double above = (cells - 1) / 2;
  const double spread = std::sqrt(1 / below + 1 / above);
  std::vector<Estimate> estimates;
  double total = 0;
  for (int step = -64; step <= 24; ++step) {
    const double share = 1 / (1 + std::exp(-spread * step / 4));
    const double weight = std::pow(2 * share, below) * std::pow(2 - 2 * share, above);
    estimates.push_back({average.quantile(share), weight});
    total += weight;
  }
  for (Estimate& estimate : estimates) estimate.probability /= total;
  return estimates;
}

}  // namespace

NoiseModel model_noise(std::span<const double> taper, Count size, Count hop, Count result_frames) {
  const Count length = taper.empty() ? size : std::ssize(taper);
  const Count frames = std::min(result_frames, Count{1} << 40);
  const Count reach = std::min(divide_up(length, hop), 2 * frames);
  NoiseModel model{divide_up(reach, most_lags), {}, std::vector<double>(most_distance)};
  const Count stride = std::max<Count>(1, size / points_a_frame);
  const auto overlap_of = [&](Count samples, Count distance) {
    const std::complex<double> turn =
        std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(distance * stride) /
                            static_cast<double>(size));
    std::complex<double> phasor = 1;
    std::complex<double> sum;
    for (Count index = 0; index + samples < length; index += stride, phasor *= turn)
      sum += phasor * (taper.empty() ? 1 : taper[index] * taper[index + samples]);
    return sum;
  };
  const double energy = overlap_of(0, 0).real();
  const Count summed = in_lags(model, frames);
  for (Count lag = 0; lag * model.lag_frames < reach; ++lag) {
    const Count samples = lag * model.lag_frames * hop;
    model.along_time.push_back(overlap_of(samples, 0).real() / energy);
    const auto pairs = static_cast<double>(std::max<Count>(0, summed - lag) * (lag > 0 ? 2 : 1));
    for (Count distance = 1; distance <= std::min(most_distance, size / 2); ++distance)
      model.across_bins[distance - 1] += pairs * std::norm(overlap_of(samples, distance) / energy);
  }
  for (double& across : model.across_bins) across /= covariance(model, summed, 0);
  return model;
}

double quantile_over_mean(const NoiseModel& model, Count frames, double share) {
  return Average(model, frames).quantile(share);
}

double threshold_for(double rate, const NoiseModel& model, Count frames, Cells reference) {
  const Average average(model, frames);
  const Count length = in_lags(model, frames);
  const double with_last_result = covariance(model, length, length) / covariance(model, length, 0);
  // An event begins with a hit that has none beside it, on one side, and none before it.
  constexpr double most_hits = 0.05;
  double hit_rate = rate;
  for (int round = 0; round < 3; ++round) {
    hit_rate = std::min(most_hits, rate / (average.share_alone(hit_rate, model.across_bins[0]) *
                                           average.share_alone(hit_rate, with_last_result)));
  }
  const std::vector<Estimate> estimates =
      reference.count > 0 ? medians(model, average, reference) : std::vector<Estimate>{{1, 1}};
  double low = 1;
  double high = 1e12;
  for (int round = 0; round < 36; ++round) {
    const double middle = std::sqrt(low * high);
    double hits = 0;
    for (const auto [level, probability] : estimates)
      hits += probability * average.share_above(middle * level);
    (hits > hit_rate ? low : high) = middle;
  }
  return high;
}

}  // namespace spectrad
