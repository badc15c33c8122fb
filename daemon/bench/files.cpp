#include "daemon/bench/files.hpp"

#include <fcntl.h>

#include <fstream>
#include <future>

#include "daemon/cli/program.hpp"
#include "daemon/cli/table.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count bare_loops = 8;

class FileTrial {
 public:
  explicit FileTrial(const BenchSetup& setup)
      : setup_(setup), bytes_(setup.on_gpu() ? GiB : 64 * MiB) {
    const std::vector<std::byte>& signal = setup.signal().bytes;
    std::filesystem::create_directory(folder_);
    std::ofstream file(input_, std::ios::binary);
    for (Count done = 0; done < bytes_; done += std::ssize(signal))
      file.write(reinterpret_cast<const char*>(signal.data()), std::ssize(signal));
  }
  FileTrial(const FileTrial&) = delete;
  FileTrial& operator=(const FileTrial&) = delete;
  ~FileTrial() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  // Each loop reads its part of the file into its part of a ring. Both give bytes a second.
  double bare_rate(Seconds duration) const {
    const SharedMemory ring = SharedMemory::create("spectrad-ceiling", 64 * MiB);
    ring.take_pages();
    const Descriptor file(check_call(::open(input_.c_str(), O_RDONLY | O_CLOEXEC), "open a file"));
    const auto loop = [&](Count index) {
      const Instant start = Clock::now();
      Count done = 0;
      for (Count at = index * MiB; Clock::now() - start < duration; at += bare_loops * MiB)
        done += ::pread(file.get(), ring.data() + at % (64 * MiB), MiB, at % bytes_);
      return static_cast<double>(done) / Seconds(Clock::now() - start).count();
    };
    std::vector<std::future<double>> rates(bare_loops);
    for (Count index = 0; index < bare_loops; ++index)
      rates[index] = std::async(std::launch::async, loop, index);
    double sum = 0;
    for (std::future<double>& rate : rates) sum += rate.get();
    return sum;
  }

  // The time that the program needs to start and to end is taken off, by a shorter run.
  double process_rate(double about_bytes) const {
    const Count more = std::max<Count>(2, static_cast<Count>(about_bytes) / bytes_);
    const Seconds once = time_for(1);
    return static_cast<double>(more * bytes_) / (time_for(1 + more) - once).count();
  }

 private:
  Seconds time_for(Count times) const {
    const std::filesystem::path output = folder_ / "psd.npy";
    Command command{{program_beside_this_one("spectrad"), "process", "-q", "-o", output, "--format",
                     "ci8", "--frame", "4096", "--devices", setup_.hardware.devices.front().name,
                     "--stages", "[window: hann, fft, power: spectrum, average: all]"}};
    command.arguments.insert(command.arguments.end(), times, input_);
    const Instant start = Clock::now();
    output_of(command, std::chrono::minutes(10));
    const Seconds taken = Clock::now() - start;

    std::vector<float> last(BenchJob{}.frame);
    const auto row_bytes = static_cast<Count>(last.size() * sizeof(float));
    std::ifstream(output, std::ios::binary)
        .seekg(-row_bytes, std::ios::end)
        .read(reinterpret_cast<char*>(last.data()), row_bytes);
    verify_tone({}, setup_.signal(), std::vector<double>(last.begin(), last.end()));
    return taken;
  }

  const BenchSetup& setup_;
  const Count bytes_;
  const std::filesystem::path folder_ = temporary_path("files");
  const std::filesystem::path input_ = folder_ / "samples.ci8";
};

}  // namespace

void bench_files(const BenchSetup& setup, Count rounds, Seconds duration) {
  const FileTrial trial(setup);
  std::vector<double> rates;
  std::vector<double> ceilings;
  std::vector<double> ratios;
  for (Count round = 0; round < rounds; ++round) {
    ceilings.push_back(trial.bare_rate(duration));
    rates.push_back(
        trial.process_rate(setup.on_gpu() ? 3 * duration.count() * ceilings.back() : 0));
    ratios.push_back(rates.back() / ceilings.back());
  }
  fmt::print("\nci8 from a file in the page cache, frames of 4096; medians of {}\n\n",
             plural(rounds, "round"));
  print_table({{"PROCESS", "8 BARE PREAD LOOPS", "RATIO", "LEAST", "MOST"},
               {format_si(median(rates), "B/s"), format_si(median(ceilings), "B/s"),
                percent(median(ratios)), percent(std::ranges::min(ratios)),
                percent(std::ranges::max(ratios))}});
}

}  // namespace spectrad
