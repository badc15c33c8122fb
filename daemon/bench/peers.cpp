#include "daemon/bench/peers.hpp"

#include <cmath>

#include "daemon/cli/table.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr const char* script =
#include "peers.text"
    ;

constexpr Count peer_frames = 1024;
constexpr int samples_descriptor = message::worker_descriptor + 1;

// The same samples for every contender, and the result that they all have to give.
class Contest {
 public:
  Contest(const BenchSetup& setup, Count frame, Count rounds, Seconds duration)
      : setup_(setup),
        job_{.frame = frame, .averaged_frames = peer_frames},
        rounds_(rounds),
        duration_(duration),
        bytes_(setup.on_gpu() ? BenchSetup::ring_bytes : 64 * MiB),
        memory_(SharedMemory::create("spectrad-contest", bytes_ + frame * 4)) {
    setup.signal(job_).repeated()(0, memory_.bytes().first(bytes_));
  }

  // The whole daemon, fed through shared memory.
  void enter_daemon(const std::string& name) {
    BenchRun run(setup_, job_);
    run.read();
    const std::vector<double> first = run.first_result();
    std::vector<double> rates(rounds_);
    for (double& rate : rates) {
      const BenchRun::Rate measured = run.measure(duration_);
      rate = setup_.on_gpu() ? measured.per_second : measured.per_cpu_second;
    }
    score(name, median(rates), first);
  }

  void enter_resident(const std::string& name, bool fused) {
    RingPlan plan = setup_.configure(job_).streams.front().plan.input();
    plan.products.front().may_fuse = fused;
    const SharedMemory encoded = encode_plan(plan);
    enter(name, device().worker_command({"resident", std::to_string(duration_.count())}), rounds_,
          {{message::worker_descriptor, encoded.file().get()}});
  }

  void enter_peer(const std::string& name, const std::string& function) try {
    enter(name,
          setup_.python(script, {function, std::to_string(job_.frame), std::to_string(peer_frames),
                                 std::to_string(bytes_ / 2), std::to_string(duration_.count())}),
          1, {});
  } catch (const Disagreement&) {
    throw;
  } catch (const std::runtime_error& error) {
    const std::string_view said = error.what();
    log::warning("{} was not run: {}", name, said.substr(said.rfind('\n') + 1));
    rows.push_back({std::to_string(job_.frame), name, "not run"});
  }

  // The next to enter is the one that the rest are measured against.
  void new_heat() { own_rate_ = 0; }

  Table rows;

 private:
  struct Disagreement : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  const DeviceSpec& device() const { return setup_.hardware.devices.front(); }

  void enter(const std::string& name, const Command& command, Count rounds,
             std::map<int, int> passed) {
    const std::span result(reinterpret_cast<float*>(memory_.data() + bytes_), job_.frame);
    std::ranges::fill(result, 0);
    passed[samples_descriptor] = memory_.file().get();
    std::vector<double> rates(rounds);
    for (double& rate : rates) {
      const std::string said = output_of(command, to_duration(4 * duration_ + 120s), passed);
      rate = std::stod(said.substr(said.rfind('\n') + 1));
    }
    score(name, median(rates), {result.begin(), result.end()});
  }

  // Bin by bin, or the tone would hide the noise. That is stricter than the tests' measure.
  void score(const std::string& name, double rate, const std::vector<double>& result) {
    if (expected_.empty()) expected_ = result;
    if (own_rate_ == 0) own_rate_ = rate;
    double squares = 0;
    for (std::size_t bin = 0; bin < result.size(); ++bin)
      squares += std::pow(result[bin] / expected_[bin] - 1, 2);
    const double difference = std::sqrt(squares / static_cast<double>(result.size()));
    if (!(difference <= 1e-5))
      throw Disagreement(fmt::format("{} differs from spectrad by {:.2g}", name, difference));
    rows.push_back({std::to_string(job_.frame), name, format_si(rate, "/s"),
                    fmt::format("{:.2f}", own_rate_ / rate), fmt::format("{:.0e}", difference)});
  }

  const BenchSetup& setup_;
  const BenchJob job_;
  const Count rounds_;
  const Seconds duration_;
  const Count bytes_;
  const SharedMemory memory_;
  std::vector<double> expected_;
  double own_rate_ = 0;
};

}  // namespace

void bench_peers(const BenchSetup& setup, Count rounds, Seconds duration) {
  Table table{{"FRAME", "TOOL", "POINTS", "SPECTRAD IS TIMES THAT", "DIFFERENCE"}};
  for (const Count frame :
       setup.on_gpu() ? std::vector<Count>{1024, 4096, 131072} : std::vector<Count>{4096}) {
    Contest contest(setup, frame, rounds, duration);
    if (setup.on_gpu()) {
      contest.enter_resident("spectrad, data on the GPU", true);
      contest.enter_resident("cuFFT between two kernels", false);
      contest.enter_peer("CuPy", "cupy");
      contest.enter_peer("PyTorch", "pytorch");
      contest.enter_peer("cupyx.scipy.signal.welch", "cupyx_welch");
      contest.new_heat();
      contest.enter_daemon("spectrad, data on the host");
      contest.enter_peer("CuPy, pinned, three streams", "cupy_streams");
    } else {
      contest.enter_daemon("spectrad");
      contest.enter_peer("GNU Radio", "gnuradio");
      contest.enter_peer("SciPy", "scipy");
    }
    table.insert(table.end(), contest.rows.begin(), contest.rows.end());
  }
  fmt::print("\nci8, Hann window, power averaged over {} frames, for each second of {}\n\n",
             peer_frames, setup.on_gpu() ? "the clock" : "CPU time");
  print_table(table);
}

}  // namespace spectrad
