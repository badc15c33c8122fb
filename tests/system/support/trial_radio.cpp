// A module of SoapySDR's for the tests: driver=trial. Like a real radio, it fills buffers at its
// sample rate whether or not they are read, and a new tuning reaches only those that begin later.
//
// Its arguments:
//   file, native, full_scale  plays a recording in that format, again and again
//   carriers                  or else "HZ:AMPLITUDE ...", in noise and behind a filter that droops
//   clock                     "utc", "own", "counting" (which hides overflows) or "none"
//   overflow                  loses 3 buffers before that one
//   hang, crash, lag          does so at that buffer, once for each `folder`. A lag is of 400 ms
//   folder                    gets "calls", a log. While it has a file "unplugged", there is no
//                             radio. While it has "busy", every eighth buffer is lost
#include <sys/resource.h>

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Formats.hpp>
#include <SoapySDR/Registry.hpp>
#include <chrono>
#include <complex>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <random>
#include <sstream>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class Trial final : public SoapySDR::Device {
 public:
  explicit Trial(SoapySDR::Kwargs arguments)
      : arguments_(std::move(arguments)), folder_(arguments_["folder"]) {
    arguments_.insert({{"native", SOAPY_SDR_CF32}, {"full_scale", "1"}, {"clock", "own"}});
    std::ifstream file(arguments_["file"], std::ios::binary);
    recording_.assign(std::istreambuf_iterator<char>(file), {});
    std::istringstream carriers(arguments_["carriers"]);
    char colon = 0;
    for (double hertz = 0, amplitude = 0; carriers >> hertz >> colon >> amplitude;)
      carriers_.emplace_back(hertz, amplitude);
  }

  std::size_t getNumChannels(int /*way*/) const override { return 2; }
  std::vector<std::string> getStreamFormats(int /*way*/, std::size_t /*channel*/) const override {
    return {arguments_.at("native")};
  }
  std::string getNativeStreamFormat(int /*way*/, std::size_t /*channel*/,
                                    double& full_scale) const override {
    full_scale = std::stod(arguments_.at("full_scale"));
    return arguments_.at("native");
  }
  SoapySDR::RangeList getFrequencyRange(int /*way*/, std::size_t /*channel*/) const override {
    return {{24e6, 1766e6}};
  }
  SoapySDR::Range getGainRange(int /*way*/, std::size_t /*channel*/) const override {
    return {0, 40};
  }
  std::vector<std::string> listAntennas(int /*way*/, std::size_t /*channel*/) const override {
    return {"A", "B"};
  }
  double getSampleRate(int /*way*/, std::size_t /*channel*/) const override { return rate_; }
  double getFrequency(int /*way*/, std::size_t /*channel*/) const override {
    return tunings_.back().frequency;
  }
  std::size_t getStreamMTU(SoapySDR::Stream* /*stream*/) const override { return buffer_samples; }

  void setSampleRate(int /*way*/, std::size_t /*channel*/, double rate) override {
    rate_ = 1000 * std::round(rate / 1000);
  }
  void setAntenna(int /*way*/, std::size_t /*channel*/, const std::string& name) override {
    note("antenna " + name);
  }
  void writeSetting(const std::string& key, const std::string& value) override {
    note(key + " " + value);
  }
  void setBandwidth(int /*way*/, std::size_t /*channel*/, double /*width*/) override {
    throw std::runtime_error("its filter is fixed");
  }
  void setFrequency(int /*way*/, std::size_t /*channel*/, double frequency,
                    const SoapySDR::Kwargs& /*more*/) override {
    tunings_.push_back({filled() + 1, frequency, tunings_.back().gain});
  }
  void setGain(int /*way*/, std::size_t /*channel*/, double decibels) override {
    tunings_.push_back({filled() + 1, tunings_.back().frequency, std::pow(10, decibels / 20)});
  }

  SoapySDR::Stream* setupStream(int /*way*/, const std::string& /*format*/,
                                const std::vector<std::size_t>& channels,
                                const SoapySDR::Kwargs& /*more*/) override {
    channels_ = channels.size();
    return reinterpret_cast<SoapySDR::Stream*>(this);
  }

  int activateStream(SoapySDR::Stream* /*stream*/, int /*flags*/, long long /*time*/,
                     std::size_t /*count*/) override {
    started_ = Clock::now();
    note("start");
    return 0;
  }

  void closeStream(SoapySDR::Stream* /*stream*/) override { note("close"); }

  int readStream(SoapySDR::Stream* /*stream*/, void* const* buffers, std::size_t /*count*/,
                 int& flags, long long& time, long microseconds) override {
    if (std::filesystem::exists(folder_ / "unplugged")) return SOAPY_SDR_STREAM_ERROR;
    if (is_due("hang")) std::this_thread::sleep_for(std::chrono::seconds(100));
    if (is_due("lag")) std::this_thread::sleep_for(std::chrono::milliseconds(400));
    if (const rlimit no_core{}; is_due("crash") && ::setrlimit(RLIMIT_CORE, &no_core) == 0)
      std::raise(SIGSEGV);
    if (arguments_["overflow"] == std::to_string(next_)) {
      next_ += 3;
      return SOAPY_SDR_OVERFLOW;
    }
    if (next_ % 8 == 0 && std::filesystem::exists(folder_ / "busy")) {
      ++next_;
      return SOAPY_SDR_OVERFLOW;
    }
    const Seconds wait = Seconds(static_cast<double>((next_ + 1) * buffer_samples) / rate_) -
                         (Clock::now() - started_);
    std::this_thread::sleep_for(std::min(wait, Seconds(1e-6 * static_cast<double>(microseconds))));
    if (filled() <= next_) return SOAPY_SDR_TIMEOUT;
    for (std::size_t channel = 0; channel < channels_; ++channel)
      recording_.empty() ? receive(static_cast<std::complex<float>*>(buffers[channel]))
                         : play(static_cast<char*>(buffers[channel]), channel);
    const std::string& clock = arguments_["clock"];
    flags = clock == "none" ? 0 : SOAPY_SDR_HAS_TIME;
    time = (clock == "utc" ? 1'893'456'000'000'000'000 : 0) +
           std::llround(
               1e9 * static_cast<double>((clock == "counting" ? given_ : next_) * buffer_samples) /
               rate_);
    ++next_;
    ++given_;
    return buffer_samples;
  }

 private:
  static constexpr long buffer_samples = 2048;

  struct Tuning {
    long first_buffer = 0;
    double frequency = 0;
    double gain = 1;
  };

  void note(const std::string& line) const {
    std::ofstream(folder_ / "calls", std::ios::app) << line << '\n';
  }

  long filled() const {
    return started_ == Clock::time_point()
               ? -1
               : static_cast<long>(Seconds(Clock::now() - started_).count() * rate_) /
                     buffer_samples;
  }

  bool is_due(const std::string& fault) {
    return arguments_[fault] == std::to_string(next_) &&
           std::filesystem::create_directory(folder_ / fault);
  }

  // The second channel is one sample ahead.
  void play(char* buffer, std::size_t channel) const {
    const std::size_t size = SoapySDR::formatToSize(arguments_.at("native"));
    for (std::size_t index = 0; index < buffer_samples * size; ++index)
      buffer[index] =
          recording_[((next_ * buffer_samples + channel) * size + index) % recording_.size()];
  }

  // The filter is flat over 76% of the band. What lies just outside the band folds in, weakened.
  void receive(std::complex<float>* buffer) {
    while (tunings_.size() > 1 && tunings_[1].first_buffer <= next_)
      tunings_.erase(tunings_.begin());
    const Tuning& tuning = tunings_.front();
    std::uniform_real_distribution<float> noise(-1e-3F, 1e-3F);
    for (long index = 0; index < buffer_samples; ++index)
      buffer[index] = {noise(random_), noise(random_)};
    for (const auto& [hertz, amplitude] : carriers_) {
      const double turns = (hertz - tuning.frequency) / rate_;
      const double passed = std::min(1.0, (0.6 - std::abs(turns)) / 0.22);
      for (long index = 0; index < buffer_samples && passed > 0; ++index) {
        buffer[index] += std::polar(
            tuning.gain * amplitude * passed,
            2 * std::numbers::pi * turns * static_cast<double>(next_ * buffer_samples + index));
      }
    }
  }

  SoapySDR::Kwargs arguments_;
  const std::filesystem::path folder_;
  std::string recording_;
  std::vector<std::pair<double, double>> carriers_;
  std::vector<Tuning> tunings_{{}};
  std::minstd_rand random_;
  double rate_ = 1;
  std::size_t channels_ = 1;
  Clock::time_point started_;
  long next_ = 0;   // Of its buffers,
  long given_ = 0;  // and how many have been read.
};

SoapySDR::KwargsList find_trial(const SoapySDR::Kwargs& arguments) {
  const bool is_unplugged = arguments.contains("folder") &&
                            std::filesystem::exists(arguments.at("folder") + "/unplugged");
  if (is_unplugged) return {};
  return {{{"label", "The radio of the tests"}, {"serial", "7"}}};
}

SoapySDR::Device* make_trial(const SoapySDR::Kwargs& arguments) {
  if (find_trial(arguments).empty()) throw std::runtime_error("there is no such radio");
  return new Trial(arguments);
}

const SoapySDR::Registry registry("trial", find_trial, make_trial, SOAPY_SDR_ABI_VERSION);

}  // namespace
