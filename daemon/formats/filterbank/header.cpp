#include "daemon/formats/filterbank/header.hpp"

#include <fmt/core.h>

#include <vector>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// A key does not say how long its value is, so an unknown one cannot be passed over. Headers are
// written in this order.
const std::vector<std::pair<std::string_view, char>> sigproc_keys{
    {"telescope_id", 'i'}, {"machine_id", 'i'}, {"data_type", 'i'},   {"nbits", 'i'},
    {"nifs", 'i'},         {"nchans", 'i'},     {"src_raj", 'd'},     {"src_dej", 'd'},
    {"fch1", 'd'},         {"foff", 'd'},       {"tstart", 'd'},      {"tsamp", 'd'},
    {"nbeams", 'i'},       {"ibeam", 'i'},      {"barycentric", 'i'}, {"pulsarcentric", 'i'},
    {"nsamples", 'i'},     {"nbins", 'i'},      {"refdm", 'd'},       {"period", 'd'},
    {"az_start", 'd'},     {"za_start", 'd'},   {"gal_l", 'd'},       {"gal_b", 'd'},
    {"header_tobs", 'd'},  {"signed", 'b'},     {"source_name", 's'}, {"rawdatafile", 's'}};

const std::map<int, std::string_view> sigproc_telescopes{
    {1, "Arecibo"}, {2, "Ooty"}, {3, "Nancay"},     {4, "Parkes"}, {5, "Jodrell"},
    {6, "GBT"},     {7, "GMRT"}, {8, "Effelsberg"}, {9, "ATA"},    {10, "SRT"},
    {11, "LOFAR"},  {12, "VLA"}, {64, "MeerKAT"}};

class HeaderReader {
 public:
  explicit HeaderReader(std::string_view bytes) : rest_(bytes) {}

  template <class Number>
  Number number() {
    Number value{};
    std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
    return value;
  }

  std::string_view text() { return take(number<std::uint32_t>()); }
  std::size_t left() const { return rest_.size(); }

 private:
  std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) throw Refusal("its header is cut short, or has no HEADER_END");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string_view rest_;
};

template <class Number>
std::string packed(Number number) {
  std::string bytes(sizeof(number), '\0');
  std::memcpy(bytes.data(), &number, sizeof(number));
  return bytes;
}

std::string counted(std::string_view text) {
  return packed(static_cast<std::int32_t>(text.size())).append(text);
}

// 12.5 hours or degrees are 123000.
double as_digits(double units) {
  const Count ticks = std::llround(std::abs(units) * 3600e4);
  const Count minutes = ticks / 600'000;
  const Count whole = minutes / 60 * 10000 + minutes % 60 * 100;
  return std::copysign(static_cast<double>(whole) + static_cast<double>(ticks % 600'000) / 1e4,
                       units);
}

double from_digits(double digits) {
  const double size = std::abs(digits);
  return std::copysign(std::floor(size / 1e4) + std::floor(std::fmod(size, 1e4) / 100) / 60 +
                           std::fmod(size, 100) / 3600,
                       digits);
}

}  // namespace

SigprocHeader SigprocHeader::read(std::string_view beginning) {
  HeaderReader reader(beginning);
  if (!beginning.starts_with(counted("HEADER_START"))) throw Refusal("it has no SIGPROC header");
  reader.text();
  SigprocHeader header;
  for (std::string_view key = reader.text(); key != "HEADER_END"; key = reader.text()) {
    const auto known =
        std::ranges::find(sigproc_keys, key, &std::pair<std::string_view, char>::first);
    if (known == sigproc_keys.end())
      throw Refusal(
          fmt::format("its header has the key {}, which spectrad does not read", in_quotes(key)));
    if (known->second == 's') {
      const std::string_view text = reader.text();
      if (key == "source_name") header.source = text.substr(0, text.find('\0'));
      continue;
    }
    header.numbers[std::string(key)] = known->second == 'd'   ? reader.number<double>()
                                       : known->second == 'i' ? reader.number<std::int32_t>()
                                                              : reader.number<std::int8_t>();
  }
  header.size = beginning.size() - reader.left();
  return header;
}

SigprocHeader SigprocHeader::of(const Observation& observation) {
  SigprocHeader header{{{"telescope_id", 0},
                        {"machine_id", 0},
                        {"src_raj", as_digits(observation.ra.value_or(0) / 15)},
                        {"src_dej", as_digits(observation.dec.value_or(0))}},
                       observation.source};
  for (const auto& [id, name] : sigproc_telescopes) {
    if (lower_case(name) == lower_case(observation.telescope)) header.numbers["telescope_id"] = id;
  }
  return header;
}

Observation SigprocHeader::observation() const {
  const auto number = [this](const char* key) {
    return numbers.contains(key) ? numbers.at(key) : 0;
  };
  Observation seen{source};
  const double ra = 15 * from_digits(number("src_raj"));
  const double dec = from_digits(number("src_dej"));
  if ((ra != 0 || dec != 0) && std::abs(ra) <= 360 && std::abs(dec) <= 90)
    std::tie(seen.ra, seen.dec) = std::pair(ra, dec);
  if (const auto found = sigproc_telescopes.find(static_cast<int>(number("telescope_id")));
      found != sigproc_telescopes.end())
    seen.telescope = found->second;
  return seen;
}

std::string SigprocHeader::bytes() const {
  constexpr std::size_t longest_name = 79;  // SIGPROC reads into 80 bytes.
  std::string header =
      counted("HEADER_START") + counted("source_name") + counted(source.substr(0, longest_name));
  for (const auto& [key, type] : sigproc_keys) {
    if (const auto found = numbers.find(key); found != numbers.end())
      header += counted(key) + (type == 'd' ? packed(found->second)
                                            : packed(static_cast<std::int32_t>(found->second)));
  }
  return header + counted("HEADER_END");
}

}  // namespace spectrad
