// One capture on the disk: a SigMF recording of some samples, with an annotation for each event.
// Its description is there from the start, so a killed daemon leaves a recording that opens. The
// calls throw std::system_error.
#pragma once

#include <map>

#include "daemon/engine/ring.hpp"
#include "daemon/io/file/growing_file.hpp"
#include "pipeline/graph/description.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

std::filesystem::path data_beside(std::filesystem::path meta);
std::string recorder_of(const Description& description);  // As its captures name it.

class CaptureFile {
 public:
  struct Start {
    SampleIndex first_sample = 0;
    std::optional<Timestamp> time;
  };

  // It takes `path`, or the first free name that is numbered after it. With `only_band`, the
  // samples lie in it as floats until `finish`.
  CaptureFile(const std::filesystem::path& path, const InputSignal& signal,
              const Description& description, Start start, bool only_band);

  const std::filesystem::path& path() const { return path_; }
  Range samples() const { return {start_.first_sample, samples_}; }
  Count sample_bytes() const;

  // Those of the stretch, from where the file ends and before `end`.
  void append(const Ring::Hold::Stretch& stretch, SampleIndex end);

  void write_description() const;
  void finish();
  void remove() const noexcept;

  std::map<Count, Event> events;  // By their ids.

 private:
  SampleFormat stored_format() const;
  void keep_only_band();

  std::filesystem::path path_;
  const InputSignal signal_;
  const std::string recorder_;
  const Start start_;
  const bool only_band_;
  std::optional<GrowingFile> data_;
  Count samples_ = 0;  // Of the stream.
  double frequency_;
  std::optional<Count> decimation_;  // Once it has only the band.
};

}  // namespace spectrad
