#include "daemon/bench/reader.hpp"

#include <fmt/core.h>
#include <spectrad.h>

#include <cmath>
#include <vector>

#include "pipeline/base/clock.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {
namespace {

// Those of the message's first result, which may lie in several pieces.
std::vector<double> reals_at(const spectrad_reader& reader, const spectrad_message* message,
                             const std::vector<Count>& places, Count real_bytes) {
  std::vector<double> reals;
  Count piece = 0;
  Count first = 0;
  std::int64_t bytes = 0;
  const void* values = nullptr;
  for (const Count place : places) {
    while (place >= first + bytes / real_bytes) {
      first += bytes / real_bytes;
      values = spectrad_piece(&reader, message, piece++, &bytes);
    }
    const auto as = [&]<class Real>(Real /*type*/) -> double {
      return static_cast<const Real*>(values)[place - first];
    };
    reals.push_back(real_bytes == 1   ? as(std::int8_t{})
                    : real_bytes == 4 ? as(float{})
                                      : as(double{}));
  }
  return reals;
}

}  // namespace

void read_results(std::span<const std::string> words) {
  const Seconds duration(std::stod(words[1]));
  const Count real_bytes = std::stol(words[2]);
  const Count parts = std::stol(words[3]);
  std::vector<Count> places;
  for (const std::string& word : words.subspan(4)) {
    for (Count part = 0; part < parts; ++part) places.push_back(std::stol(word) * parts + part);
  }
  spectrad_reader reader{};
  check_call(spectrad_reader_open(&reader, words[0].c_str()), "open the daemon's output");
  std::vector<double> expected;
  const auto next = [&] {
    const spectrad_message* message = spectrad_next(&reader);
    if (message == nullptr || message->type > SPECTRAD_IS_DATA)
      throw std::runtime_error("the results broke off");
    const Count count = message->count;
    if (count > 0) {
      const std::vector<double> reals = reals_at(reader, message, places, real_bytes);
      if (expected.empty()) expected = reals;
      if (reals != expected) throw std::runtime_error("equal frames have given different results");
    }
    check_call(spectrad_release(&reader, message), "give a result back");
    return count;
  };
  const auto time_for = [&](Seconds span, Count least_messages) {
    const Instant start = Clock::now();
    Count results = 0;
    while (least_messages-- > 0 || Clock::now() - start < span) results += next();
    return Seconds(Clock::now() - start).count() / static_cast<double>(results);
  };
  time_for(duration / 4, 8);  // The first have been waiting for a reader.
  fmt::print("{}\n", time_for(duration, 1));
  for (std::size_t index = 0; index < expected.size(); index += parts)
    fmt::print("{} {}\n", expected[index], parts == 2 ? expected[index + 1] : 0);
  spectrad_reader_close(&reader);
}

}  // namespace spectrad
