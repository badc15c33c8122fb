#include "daemon/formats/npy/npy.hpp"

#include <fmt/core.h>

#include <charconv>

#include "daemon/formats/file_format.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count longest_dictionary = 10000;  // NumPy's own limit.

// A last axis this short is more likely channels than the rows of an image.
constexpr Count most_likely_channels = 16;

const std::map<std::string, SampleFormat> sample_types{
    {"i1", {Scalar::i8, false}},  {"u1", {Scalar::u8, false}},  {"i2", {Scalar::i16, false}},
    {"u2", {Scalar::u16, false}}, {"i4", {Scalar::i32, false}}, {"u4", {Scalar::u32, false}},
    {"f4", {Scalar::f32, false}}, {"f8", {Scalar::f64, false}}, {"c8", {Scalar::f32, true}},
    {"c16", {Scalar::f64, true}}};

// What follows a key of the header's dictionary.
std::string_view value_of(const std::string& header, const std::string& key) {
  const std::size_t place = header.find("'" + key + "':");
  if (place == std::string::npos) throw Refusal("its header has no " + key);
  return std::string_view(header).substr(place + key.size() + 3);
}

std::vector<Count> read_shape(std::string_view text) {
  std::vector<Count> shape;
  for (text.remove_prefix(text.starts_with('(') ? 1 : 0); !text.starts_with(')');) {
    Count& size = shape.emplace_back();
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc() || size < 1)
      throw Refusal("it has no values, or a shape that cannot be read");
    text = {rest, text.end()};
    text.remove_prefix(text.starts_with(',') ? 1 : 0);
  }
  return shape;
}

// `shape` is as the values lie in the file. The axis of the channels is taken out of it.
void find_channels(std::vector<Count>& shape, Count channels, bool reversed, SampleLayout& layout) {
  const bool last = shape.back() == channels;
  const bool first = shape.front() == channels;
  if (shape.size() < 2 || (!first && !last)) {
    throw Refusal(
        fmt::format("neither its first nor its last axis has {}", plural(channels, "channel")));
  }
  layout.channels = channels;
  const bool interleaved = last && !(first && reversed);
  shape.erase(interleaved ? shape.end() - 1 : shape.begin());
  for (const Count size : shape) layout.planar *= interleaved ? 1 : size;
}

}  // namespace

NpyHeader::NpyHeader(const StoredFile& file) {
  if (file.size() < 12 || file.text({0, 6}) != "\x93NUMPY")
    throw Refusal("it is not a .npy file, as numpy.save writes");
  const int version = file.number<std::uint8_t>(6);
  const Range text = version == 1 ? Range{10, file.number<std::uint16_t>(8)}
                                  : Range{12, file.number<std::uint32_t>(8)};
  if (version < 1 || version > 3 || text.count > longest_dictionary)
    throw Refusal("its header is of an unknown kind");
  std::string header = file.text(text);
  std::ranges::replace(header, '"', '\'');
  std::erase(header, ' ');
  if (const std::string_view described = value_of(header, "descr");
      described.size() > 2 && described[0] == '\'') {
    type = described.substr(2, described.find('\'', 2) - 2);
    big_endian = described[1] == '>';
  }
  fortran_order = value_of(header, "fortran_order").starts_with("True");
  shape = read_shape(value_of(header, "shape"));
  bytes = text.end();
}

namespace {

// A zip archive whose first member is a .npy file.
bool is_npz(std::string_view beginning) {
  return beginning.starts_with("PK\3\4") &&
         bytes_at(beginning, 30, word_at(beginning, 26) & 0xffff).ends_with(".npy");
}

SampleFile open_npy(const StoredFile& stored, const FileOptions& options) {
  const NpyHeader header(stored);
  if (!sample_types.contains(header.type)) {
    throw Refusal(
        fmt::format("its values are {}; save them as integers of up to 32 bits, float32, float64, "
                    "complex64 or complex128",
                    header.type.empty() ? "records" : in_quotes(header.type)));
  }
  SampleLayout layout{sample_types.at(header.type)};
  layout.format.big_endian = header.big_endian;
  SampleFile file{{{"counts", "true"}}};
  file.segments = {stored.array(header.bytes, header.shape, layout.format.bytes_of(1))};

  std::vector<Count> shape = header.shape;
  std::erase(shape, 1);
  if (shape.empty()) shape = {1};
  if (header.fortran_order) std::ranges::reverse(shape);
  if (options.iq && !layout.format.complex) {
    if (shape.size() < 2 || shape.back() != 2)
      throw Refusal("iq takes an array in C's order whose last axis is 2 long");
    layout.format.complex = true;
    shape.pop_back();
  }
  if (options.channels.value_or(1) > 1)
    find_channels(shape, *options.channels, header.fortran_order, layout);
  if (header.fortran_order && shape.size() > 1) {
    throw Refusal(
        "it is in Fortran's order; save numpy.ascontiguousarray of it, or if one of its axes is "
        "channels, say how many");
  }
  file.describe(layout);
  if (shape.size() > 1) file.shape = shape;
  const bool lopsided = shape.size() == 2 && std::ranges::min(shape) <= most_likely_channels &&
                        std::ranges::max(shape) > 16 * most_likely_channels;
  file.frame_axes = lopsided || shape.size() > 3 ? 0 : std::ssize(file.shape);
  return file;
}

}  // namespace

FileFormat npy_format() {
  return {{{"a NumPy archive", ".npz", is_npz, nullptr,
            "save the array that is wanted with numpy.save"},
           {"NumPy", ".npy", magic({"\x93NUMPY"}), open_npy}},
          {npy_output()}};
}

}  // namespace spectrad
