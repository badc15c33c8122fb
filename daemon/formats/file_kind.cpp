#include "daemon/formats/file_kind.hpp"

#include <fmt/core.h>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count most_drawn_channels = 8;

std::optional<std::string> lacks(FileKind kind, const Description& description) {
  if (kind == FileKind::events) {
    return description.has_events ? std::nullopt
                                  : std::optional("events: end the stages with detect");
  }
  if (description.axes.size() != 1 || description.axes[0].name != "frequency" ||
      description.complex) {
    return "real spectra with one frequency axis, as fft and power give";
  }
  if (kind != FileKind::picture && !description.sample_rate.is_known()) return "a sample_rate";
  if (kind == FileKind::filterbank) {
    if (description.samples_per_result) return std::nullopt;
    return "results at even times: average a number of frames, not all";
  }
  if (!description.unit.starts_with("dB(")) return "levels in dB: end the stages with db";
  if (kind == FileKind::rtl_power && description.channels > 1) return "a stream of one channel";
  if (description.channels > most_drawn_channels)
    return fmt::format("a stream of at most {} channels", most_drawn_channels);
  return std::nullopt;
}

}  // namespace

std::optional<FileKind> kind_of_output(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().native());
  if (extension == ".npy") return FileKind::npy;
  if (extension == ".fil") return FileKind::filterbank;
  if (extension == ".csv") return FileKind::rtl_power;
  if (extension == ".jsonl") return FileKind::events;
  if (extension == ".png") return FileKind::picture;
  return std::nullopt;
}

std::optional<std::string> why_it_cannot_hold(FileKind kind, const Description& description) {
  const std::optional<std::string> lacked =
      kind == FileKind::npy ? std::nullopt : lacks(kind, description);
  if (!lacked) return std::nullopt;
  return fmt::format("this kind of file needs {} (a .npy file holds any product)", *lacked);
}

}  // namespace spectrad
