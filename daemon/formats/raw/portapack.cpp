// The PortaPack's recordings: I and Q in a .C16 or .C8, and their rate and frequency in a .TXT.
#include <fmt/core.h>

#include "daemon/formats/key_values.hpp"
#include "daemon/formats/raw/side_files.hpp"
#include "daemon/formats/stored_file.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

void read_portapack_side_file(const std::filesystem::path& path, SampleFile& file) {
  const std::string extension = extension_of(path);
  if (extension != ".c16" && extension != ".c8") return;
  std::filesystem::path side = std::filesystem::path(path).replace_extension(".TXT");
  std::error_code ignored;
  if (!std::filesystem::exists(side, ignored)) side.replace_extension(".txt");
  if (!std::filesystem::exists(side, ignored)) return;

  const KeyValues values = KeyValues::assignments(StoredFile(side).beginning(64 * KiB));
  const std::string origin = printable(side.filename().native());
  for (const char* key : {"sample_rate", "center_frequency"}) {
    if (values.text(key).empty()) {
      file.warnings.push_back(
          fmt::format("{} beside it has no line {}=... in ASCII or UTF-8", origin, key));
      continue;
    }
    file.supplement(key, values.text(key), origin);
    // Only this shows that a PortaPack wrote it. To NumPy, c8 and c16 are floats.
    file.supplement("format", extension == ".c16" ? "ci16_le" : "ci8", origin);
  }
}

}  // namespace spectrad
