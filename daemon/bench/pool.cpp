#include "daemon/bench/pool.hpp"

#include <cmath>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>

#include "daemon/cli/pool_sender.hpp"
#include "daemon/cli/program.hpp"
#include "daemon/cli/table.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

// Each sample is in 16 frames, so that the devices are the limit and not the broker.
const BenchJob pool_job{.feed = Feed::tcp, .frame = 4096, .overlap = 3840, .averaged_frames = 256};

// It ends with the benchmark, however that does. Debian keeps nats-server off a user's PATH.
Command tied(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"setpriv", "--pdeathsig", "KILL"});
  const char* path = std::getenv("PATH");
  return {std::move(arguments),
          {{"PATH", std::string(path != nullptr ? path : "/usr/bin") + ":/usr/sbin"}}};
}

class LocalBroker {
 public:
  LocalBroker() {
    fs::create_directory(folder_);
    server_.emplace(
        tied({"nats-server", "--jetstream", "--store_dir", folder_, "--addr", "127.0.0.1", "--port",
              "-1", "--ports_file_dir", folder_, "--log", folder_ / "log"}));
    const fs::path ports = folder_ / fmt::format("nats-server_{}.ports", server_->pid());
    for (const Instant deadline = Clock::now() + 20s; url_.empty();
         std::this_thread::sleep_for(20ms)) {
      if (server_->ended() || Clock::now() > deadline)
        throw std::runtime_error("nats-server did not start");
      const auto json = nlohmann::json::parse(std::ifstream(ports), nullptr, false);
      if (json.is_object()) url_ = json.at("nats").at(0);
    }
  }

  LocalBroker(const LocalBroker&) = delete;
  LocalBroker& operator=(const LocalBroker&) = delete;

  ~LocalBroker() {
    server_->kill();
    server_->ended_by(Clock::now() + 2s);
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  BrokerAddress address() const { return {{{url_}}, {"bench", "psd"}}; }

  Command daemon(const BenchSetup& setup) const {
    const fs::path path = folder_ / "pool.yaml";
    std::ofstream(path) << fmt::format(
        "{{devices: [{}], cpu_threads: {}, log: {{level: error}}, streams: {{bench: {{input: "
        "{{nats: '{url}', format: ci8}}, "
        "products: {{psd: {{frame: {}, overlap: {}, outputs: [nats: '{url}'], "
        "stages: [window: hann, fft, power: spectrum, average: {}]}}}}}}}}}}",
        setup.hardware.devices.front().name, setup.hardware.devices.front().threads, pool_job.frame,
        pool_job.overlap, pool_job.averaged_frames.value_or(1), fmt::arg("url", url_));
    return tied({program_beside_this_one("spectrad"), "serve", path});
  }

 private:
  const fs::path folder_ = fs::temp_directory_path() / ("spectrad-bench-" + nats::new_id());
  std::optional<ChildProcess> server_;
  std::string url_;
};

// `advance` waits for more, and returns the samples so far.
double rate_of(const std::function<Count()>& advance, Seconds duration) {
  const auto run_for = [&](Seconds span) {
    const Instant start = Clock::now();
    Count samples = advance();
    while (Clock::now() - start < span) samples = advance();
    return std::pair(samples, Clock::now());
  };
  const auto [first, start] = run_for(duration / 2);
  const auto [last, end] = run_for(duration);
  return static_cast<double>(last - first) / Seconds(end - start).count();
}

// Keeps the queue stocked, but not full, where a feeder would pause.
std::jthread feed(const BenchSetup& setup, const BrokerAddress& address,
                  const std::atomic<Count>& done) {
  const auto sender = std::make_shared<PoolSender>(address, nullptr, 30s);
  return std::jthread([&setup, &done, sender](const std::stop_token& stop) {
    const BenchSignal& signal = setup.signal();
    try {
      for (Count sent = 0; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
        for (; sent < signal.layout.bytes_of(done) + 24 * MiB; sent += std::ssize(signal.bytes))
          sender->send(signal.bytes);
      }
    } catch (const std::runtime_error& error) {
      log::error("{}", error.what());
    }
  });
}

double measure_pool(const BenchSetup& setup, Count daemons, Seconds duration) {
  const LocalBroker broker;
  std::list<ChildProcess> pool;
  for (Count index = 0; index < daemons; ++index) pool.emplace_back(broker.daemon(setup));
  std::this_thread::sleep_for(2s);
  std::atomic<Count> done = 0;
  const std::jthread feeder = feed(setup, broker.address(), done);
  WireReader reader(broker.address(), true);
  return rate_of(
      [&] {
        const std::optional<WireReader::Message> message = reader.next();
        const auto* data = message ? std::get_if<WireReader::Data>(&*message) : nullptr;
        if (data == nullptr || data->first_sample != done)
          throw std::runtime_error("the pool's results broke off");
        const double level =
            reader.values(0, 0)[std::llround(BenchSignal::frequency * pool_job.frame)];
        if (!(std::abs(level / std::pow(BenchSignal::amplitude, 2) - 1) < 0.01))
          throw std::runtime_error("a result of the pool is wrong");
        return done += data->count * data->frames * reader.description().hop;
      },
      duration);
}

// The same pieces are stored, pulled and acknowledged, but nothing is computed.
double measure_broker(const BenchSetup& setup, Seconds duration) {
  const LocalBroker local;
  nats::Broker broker(local.address().broker);
  const nats::BrokerStream queue(nats::BrokerStream::Kind::queue, "bench");
  const RingPlan plan = setup.configure(pool_job).streams.front().plan.input();
  const Cutting cutting = plan_pieces(plan);
  broker.provide(queue, 1, 256 * MiB,
                 to_text(nats::Terms{nats::new_id(), plan.layout, 1, 0, cutting}));
  broker.provide_consumer(queue, 30s);
  nats::Broker::Puller puller(broker, queue);
  std::atomic<Count> done = 0;
  const std::jthread feeder = feed(setup, local.address(), done);
  return rate_of(
      [&] {
        const std::optional<nats::Message> message = puller.next(100ms, std::chrono::seconds(1));
        if (message) broker.answer(*message, nats::Broker::Answer::done);
        return done += message ? cutting.own : 0;
      },
      duration);
}

}  // namespace

void bench_pool(const BenchSetup& setup, Count rounds, Seconds duration) {
  const std::vector<std::pair<std::string, std::function<double()>>> ways{
      {"one daemon over TCP, no broker",
       [&] { return BenchRun(setup, pool_job).measure(3 * duration).per_second; }},
      {"a pool of one", [&] { return measure_pool(setup, 1, 3 * duration); }},
      {"a pool of two", [&] { return measure_pool(setup, 2, 3 * duration); }},
      {"the broker alone", [&] { return measure_broker(setup, 3 * duration); }}};
  std::vector<std::vector<double>> rates(ways.size());
  for (Count round = 0; round < rounds; ++round) {
    for (std::size_t way = 0; way < ways.size(); ++way) rates[way].push_back(ways[way].second());
  }
  Table table{{"WAY", "RATE", "", "LEAST", "MOST", "OF ONE DAEMON", "OF THE BROKER"}};
  for (std::size_t way = 0; way < ways.size(); ++way) {
    const double rate = median(rates[way]);
    table.push_back({ways[way].first, format_si(rate, "S/s"), format_si(2 * rate, "B/s"),
                     format_si(std::ranges::min(rates[way]), "S/s"),
                     format_si(std::ranges::max(rates[way]), "S/s"),
                     percent(rate / median(rates.front())), percent(rate / median(rates.back()))});
  }
  fmt::print(
      "\nci8, frames of 4096 that overlap by 15/16, averages of 256; one server on the "
      "loopback\nMedians of {} of {}\n\n",
      plural(rounds, "round"), format_duration(3 * duration));
  print_table(table);
}

}  // namespace spectrad
