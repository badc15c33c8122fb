#include "daemon/service/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>

#include "daemon/log/log.hpp"

namespace spectrad {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

Labels with(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, std::string(value)});
  return labels;
}

class Families {
 public:
  template <class Number>
  void count(const std::string& name, const char* help, const Labels& labels, Number value) {
    add(name + "_total", help, MetricType::Counter, labels).counter.value =
        static_cast<double>(value);
  }

  template <class Number>
  void gauge(const std::string& name, const char* help, const Labels& labels, Number value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }

  void one_of(const std::string& name, const char* help, const Labels& labels, const char* label,
              std::span<const std::string_view> choices, std::string_view present) {
    for (const std::string_view choice : choices)
      gauge(name, help, with(labels, label, choice), choice == present);
  }

  ClientMetric& add(const std::string& name, const char* help, MetricType type,
                    const Labels& labels) {
    const auto [place, is_new] = places_.try_emplace(name, families_.size());
    if (is_new) families_.push_back({"spectrad_" + name, help, type});
    ClientMetric& metric = families_[place->second].metric.emplace_back();
    metric.label = labels;
    return metric;
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, std::size_t> places_;
};

void add(Families& all, const DeviceStatus& device) {
  const Labels labels{{"device", device.name}};
  all.one_of("device_state", "1 for the state that the device is in.", labels, "state",
             device_states, name_of(device.state));
  all.count("device_restarts", "Workers that were lost.", labels, device.restarts);
  all.count("device_blocks", "Tasks that were finished.", labels, device.blocks);
  all.count("device_blocks_redone", "Tasks that a lost worker left to another.", labels,
            device.blocks_redone);
  all.count("device_blocks_repeated", "Tasks that another worker got too, since this one was late.",
            labels, device.blocks_repeated);
  all.gauge("device_unkillable_workers", "Workers that were killed, and are still there.", labels,
            device.unkillable);
  constexpr std::array phases{"upload", "compute", "download"};
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    all.count("device_busy_seconds", "Time in each phase. The phases of different tasks overlap.",
              with(labels, "phase", phases.at(phase)), Seconds(device.time_in.at(phase)).count());
  }
}

void add(Families& all, const Labels& labels, const GpuHealth& gpu) {
  for (const auto& [key, help] : gpu_readings) {
    if (gpu.readings.contains(key))
      all.gauge(std::string("gpu_") + key, help, labels, gpu.readings.at(key));
  }
  for (const auto& [cause, holds] : gpu.throttling)
    all.gauge("gpu_throttled", "1 while this slows the GPU down.", with(labels, "cause", cause),
              holds ? 1 : 0);
  for (const auto& [xid, count] : gpu.xids)
    all.count("gpu_xids", "Errors that the driver has reported.",
              with(labels, "xid", std::to_string(xid)), count);
  if (!gpu.recovery_action.empty())
    all.one_of("gpu_recovery_action", "1 for what the driver asks for.", labels, "action",
               recovery_actions, gpu.recovery_action);
  all.gauge("gpu_needs_repair", "1 while it is set aside for a reset or a reboot.", labels,
            gpu.need.empty() ? 0 : 1);
  all.gauge("gpu_unreadable", "1 while NVML gives no readings.", labels, gpu.error.empty() ? 0 : 1);
}

void add(Families& all, const Labels& labels, const Latencies& latencies) {
  ClientMetric::Histogram& histogram =
      all.add("latency_seconds",
              "From the arrival of a block's last sample until its results go to the outputs.",
              MetricType::Histogram, labels)
          .histogram;
  histogram.sample_sum = latencies.sum.count();
  for (std::size_t index = 0; index < latencies.counts.size(); ++index) {
    histogram.sample_count += latencies.counts.at(index);
    histogram.bucket.push_back(
        {histogram.sample_count, index < Latencies::bounds.size()
                                     ? Latencies::bounds.at(index)
                                     : std::numeric_limits<double>::infinity()});
  }
}

void add(Families& all, const Labels& product, const Readings& readings) {
  for (const Reading& reading : readings.values) {
    Labels labels = product;
    for (const auto& [name, value] : reading.labels) labels.push_back({name, value});
    all.gauge("result", "A value of the product's latest result.", labels, reading.value);
  }
  all.gauge("result_age_seconds", "Since that result came.", product,
            Seconds(Clock::now() - readings.arrived).count());
  if (readings.time) {
    all.gauge("result_timestamp_seconds", "The time of that result's first sample.", product,
              readings.time->seconds_since({}));
  }
}

void add(Families& all, const Labels& stream, const OutputHealth& output) {
  if (output.readings) add(all, with(stream, "product", output.product), *output.readings);
  if (output.recipient == Recipient::scraper) return;
  const Labels labels = with(with(stream, "product", output.product), "output", output.name);
  const bool is_file = output.recipient == Recipient::disk;
  all.count("output_samples_lost", "Samples whose results this output alone has missed.",
            with(labels, "cause", name_of(is_file ? GapCause::disk_full : GapCause::slow_reader)),
            output.status.samples_lost);
  for (const OutputCount& count : output.status.counts)
    all.count(count.name, count.help, labels, count.value);
  if (output.recipient != Recipient::readers) {
    all.gauge("output_failing", "1 while the file cannot be written, or the broker does not store.",
              labels, !output.status.problem.empty());
  } else {
    all.gauge("readers", "Readers that are connected.", labels, output.status.readers);
  }
}

void add(Families& all, const StreamHealth& stream) {
  const Labels labels{{"stream", stream.name}};
  const RingStatus& ring = stream.engine.ring;
  const Tally& tally = stream.engine.tally;
  const Losses& losses = stream.engine.losses;
  all.one_of("stream_state", "1 for the state that the stream is in.", labels, "state",
             stream_states, stream.state);
  all.gauge("stream_silent", "1 while no sample has come for longer than idle_timeout.", labels,
            stream.silent);
  all.count("samples_received", "Samples of each channel that went into the ring.", labels,
            ring.samples_received);
  for (const auto& [cause, samples] :
       {std::pair{GapCause::ring_full, losses.ring_full.total},
        {GapCause::sender, losses.sender.total},
        {GapCause::failed, losses.failed.total + tally.failed_samples}}) {
    all.count("samples_dropped", "Samples in gaps. Work that failed counts once for each product.",
              with(labels, "cause", name_of(cause)), samples);
  }
  all.count("input_discarded_bytes", "Bytes that arrived and went unused, though there was room.",
            labels, losses.discarded_bytes);
  all.count("input_dropped_packets", "Packets that the kernel dropped, its buffer being full.",
            labels, losses.dropped_packets.total);
  all.count("losses_reported", "Times that the sender told of a loss, but not of its size.", labels,
            losses.reported.total);
  all.count("stream_waiting_seconds", "Time in which the stream was waiting, or behind.", labels,
            stream.waited.count());
  all.gauge("lag_seconds", "How far the stream's work is behind its source.", labels,
            Seconds(stream.lag()).count());
  all.count("samples_non_finite", "Samples that were NaN or infinite, and were read as 0.", labels,
            tally.non_finite_samples);
  for (const auto& [product, faults] : tally.range_faults) {
    for (const auto& [cause, values] : faults.by_cause())
      all.count("values_out_of_range",
                "Values that overflowed, underflowed, were negative in db, were clipped, or had no "
                "model.",
                with(with(labels, "product", product), "cause", cause), values);
  }
  all.count("results", "Results of all the stream's products.", labels, tally.results);
  for (const auto& [product, events] : tally.events)
    all.count("events", "Signals whose onset detect has told of.", with(labels, "product", product),
              events);
  if (const std::optional<QueueStatus>& queue = stream.input.queue) {
    all.gauge("queue_pieces", "Pieces in the pool's queue, with those being computed.", labels,
              queue->pieces);
    if (queue->redeliveries)
      all.count("queue_redeliveries", "Pieces that this daemon got after another try.", labels,
                *queue->redeliveries);
  }
  all.gauge("ring_fill_ratio", "The share of the ring that is in use.", labels, ring.fill);
  all.gauge("products_switched_off", "Products whose work keeps killing workers.", labels,
            stream.engine.switched_off.size());
  add(all, labels, tally.latencies);
  for (const OutputHealth& output : stream.outputs) add(all, labels, output);
}

}  // namespace

std::string to_metrics(const Health& health) {
  Families all;
  all.gauge("build_info", "Always 1; the label has the version.", {{"version", SPECTRAD_VERSION}},
            1);
  all.gauge("uptime_seconds", "Since this process started.", {}, Seconds(health.uptime).count());
  all.count("log_lines_lost", "Lines that stderr did not take.", {}, log::lines_lost());
  all.one_of("health", "1 for the status that /healthz gives.", {}, "status", statuses,
             health.status);
  for (const auto& [outcome, reloads] :
       {std::pair{"applied", health.reloads.applied}, {"refused", health.reloads.refused}}) {
    all.count("reloads", "Reloads of the configuration.", {{"outcome", outcome}}, reloads);
  }
  all.gauge("last_reload_refused", "1 from a refused reload until one is applied.", {},
            !health.reloads.refusal.empty());
  for (const DeviceStatus& device : health.devices) add(all, device);
  for (const auto& [name, gpu] : health.gpus) add(all, {{"device", name}}, gpu);
  for (const StreamHealth& stream : health.streams) add(all, stream);
  return all.text();
}

}  // namespace spectrad
