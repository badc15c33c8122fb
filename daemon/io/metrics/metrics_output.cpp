// The output `metrics`: a product's latest result, as gauges in /metrics.
#include <fmt/core.h>

#include <mutex>

#include "daemon/formats/result_values.hpp"
#include "daemon/io/output.hpp"
#include "daemon/io/transports.hpp"

namespace spectrad {
namespace {

// Each value is a series of its own in the scraper's database.
constexpr Count most_gauges = 1000;

class MetricsOutput final : public Output {
 public:
  explicit MetricsOutput(const Description& description)
      : description_(std::make_shared<Description>(description)) {}

  std::string kind() const override { return "metrics"; }
  std::string location() const override { return "/metrics"; }
  Recipient recipient() const override { return Recipient::scraper; }
  OutputStatus status() const override { return {.closed = is_closed_}; }

  std::optional<Readings> readings() const override {
    std::unique_lock lock(mutex_);
    if (latest_.empty()) return std::nullopt;
    const std::shared_ptr<const Description> description = description_;
    const std::vector<std::byte> result = latest_;
    Readings readings{{}, time_, arrived_};
    lock.unlock();
    for (Count index = 0; index < reals_in(*description); ++index)
      readings.values.push_back(
          {labels_of(*description, index), real_of(*description, result, index)});
    return readings;
  }

  void start(std::vector<Descriptor> /*inherited*/) override {}

  void deliver(const DeliveryPointer& delivery) override {
    const auto* results = std::get_if<Results>(delivery.get());
    if (results == nullptr) return;
    const std::scoped_lock lock(mutex_);
    const Results last = results->part({results->count - 1, 1}, description_->sample_rate);
    latest_.clear();
    for (const auto& piece : last.payload)
      latest_.insert(latest_.end(), piece.begin(), piece.end());
    time_ = description_->sample_rate.is_known() ? last.dating.time : std::nullopt;
    arrived_ = Clock::now();
  }

  void switch_to(const Description& description, SampleIndex /*first_sample*/) override {
    const std::scoped_lock lock(mutex_);
    description_ = std::make_shared<Description>(description);
    latest_.clear();
  }

  void revise(const OutputConfig& /*config*/) override {}
  void let_go() override {}
  void close() override { is_closed_ = true; }

 private:
  // An axis's name may be a user's, and Prometheus refuses a label that is no identifier, or is
  // twice.
  static ValuePlace labels_of(const Description& description, Count index) {
    ValuePlace labels = place_of_real(description, index);
    const bool is_frequency = labels.back() == ValuePlace::value_type("measure", "frequency");
    std::set<std::string> taken{"stream", "product", "unit", "job", "instance"};
    for (auto& [name, place] : labels) {
      std::ranges::replace_if(
          name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
      if (std::isalpha(static_cast<unsigned char>(name.front())) == 0) name.insert(0, "axis_");
      while (!taken.insert(name).second) name += '_';
    }
    labels.emplace_back("unit", is_frequency ? "Hz" : description.unit);
    return labels;
  }

  mutable std::mutex mutex_;
  std::shared_ptr<const Description> description_;
  std::vector<std::byte> latest_;
  std::optional<Timestamp> time_;
  Instant arrived_;
  std::atomic<bool> is_closed_ = false;
};

struct MetricsTarget final : OutputTarget {
  std::unique_ptr<Output> open(const OutputContext& context) const override {
    return std::make_unique<MetricsOutput>(context.description);
  }
  std::string identity() const override { return "metrics"; }
  bool needs_http() const override { return true; }
  std::string summary() const override { return "gauges in /metrics"; }
};

std::shared_ptr<const OutputTarget> read_metrics_output(const Options& keys,
                                                        const Description& description,
                                                        const std::filesystem::path& /*folder*/) {
  const Setting& key = keys.require("metrics");
  if (key.kind != Setting::Kind::empty && !keys.flag("metrics")) key.expected("true, or left out");
  if (const auto lacked = lacks_few_values(description, most_gauges))
    key.refuse("metrics needs " + *lacked);
  return std::make_shared<MetricsTarget>();
}

}  // namespace

Kinds metrics_transport() {
  const OptionTable options{{"metrics",
                             {"true", R"({"type":["boolean","string","null"]})"},
                             "",
                             "Shows the latest result as gauges in /metrics."}};
  return {.outputs = {{options, read_metrics_output}}};
}

}  // namespace spectrad
