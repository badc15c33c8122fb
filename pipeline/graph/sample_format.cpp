#include "pipeline/graph/sample_format.hpp"

#include <array>
#include <cmath>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

struct ScalarTraits {
  char kind;
  int bits;
};

constexpr std::array<ScalarTraits, 9> scalars{{{'i', 8},
                                               {'u', 8},
                                               {'i', 16},
                                               {'u', 16},
                                               {'i', 24},
                                               {'i', 32},
                                               {'u', 32},
                                               {'f', 32},
                                               {'f', 64}}};

ScalarTraits traits(Scalar scalar) {
  return scalars.at(static_cast<std::size_t>(scalar));
}

std::vector<SampleFormat> all_formats() {
  std::vector<SampleFormat> formats;
  for (const bool complex : {true, false}) {
    for (std::size_t index = 0; index < scalars.size(); ++index) {
      const auto scalar = static_cast<Scalar>(index);
      formats.push_back({scalar, complex, false});
      if (traits(scalar).bits > 8) formats.push_back({scalar, complex, true});
    }
  }
  return formats;
}

}  // namespace

Count SampleFormat::scalar_bits() const {
  return traits(scalar).bits;
}

Count SampleFormat::scalar_bytes() const {
  if (scalar_bits() % 8 != 0) throw std::logic_error(name() + " has no size in bytes");
  return scalar_bits() / 8;
}

std::string SampleFormat::name() const {
  const auto [kind, bits] = traits(scalar);
  std::string result = std::string{complex ? 'c' : 'r', kind} + std::to_string(bits);
  if (bits > 8) result += big_endian ? "_be" : "_le";
  return result;
}

double SampleFormat::midpoint() const {
  return traits(scalar).kind == 'u' ? full_scale() : 0;
}

double SampleFormat::full_scale() const {
  const auto [kind, bits] = traits(scalar);
  if (kind == 'f') return 1;
  return std::ldexp(1, bits - 1) - (kind == 'u' ? 0.5 : 0);
}

std::optional<SampleFormat> find_sample_format(std::string_view name) {
  std::string wanted = lower_case(name);
  if (wanted.size() > 1 && wanted[1] == 's') wanted[1] = 'i';
  for (const SampleFormat& format : all_formats()) {
    if (format.name() == wanted || format.name() == wanted + "_le") return format;
  }
  return std::nullopt;
}

std::vector<std::string> sample_format_names() {
  std::vector<std::string> names;
  for (const SampleFormat& format : all_formats()) names.push_back(format.name());
  return names;
}

}  // namespace spectrad
