// The detached header of GNU Radio's File Meta Sink: NAME.hdr beside the bare samples in NAME. It
// holds serialised dictionaries, one for each run of samples.
#include <fmt/core.h>

#include <set>

#include "daemon/formats/raw/side_files.hpp"
#include "daemon/formats/stored_file.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count longest_detached_header = 64 * MiB;

// The different values of a key. A symbol is a 2, a length of two bytes, and its letters. A double
// is a 4 and eight bytes, the highest first.
std::set<double> doubles_of(const StoredFile& header, const std::string& bytes,
                            const std::string& key) {
  const std::string mark = std::string{'\2', '\0', static_cast<char>(key.size())} + key + '\4';
  std::set<double> values;
  for (std::size_t place = 0; (place = bytes.find(mark, place)) != std::string::npos;) {
    place += mark.size();
    values.insert(header.number<double>(static_cast<Count>(place), true));
  }
  return values;
}

}  // namespace

// A serialised dictionary whose keys are symbols.
bool is_gnuradio_meta(std::string_view beginning) {
  const std::string_view header = beginning.substr(0, 256);
  return header.starts_with(std::string_view("\x09\x07\x02\0", 4)) &&
         header.find("rx_rate") != std::string_view::npos;
}

void read_gnuradio_header(const std::filesystem::path& path, SampleFile& file) {
  const std::filesystem::path side = path.native() + ".hdr";
  if (std::error_code ignored; !std::filesystem::is_regular_file(side, ignored)) return;
  const StoredFile header(side);
  const std::string bytes = header.beginning(longest_detached_header);
  if (!is_gnuradio_meta(bytes)) return;
  const std::string origin = printable(side.filename().native());
  for (const auto& [tag, key] :
       {std::pair{"rx_rate", "sample_rate"}, {"rx_freq", "center_frequency"}}) {
    const std::set<double> values = doubles_of(header, bytes, tag);
    if (values.size() == 1) file.supplement(key, fmt::format("{}", *values.begin()), origin);
    if (values.size() > 1)
      file.warnings.push_back(fmt::format("its {} changes, by {}, and is not used", tag, origin));
  }
}

}  // namespace spectrad
