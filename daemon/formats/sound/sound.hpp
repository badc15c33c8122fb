// A sound file as libsndfile decodes it. Integers keep their width, and all else becomes floats.
#pragma once

#include <sndfile.h>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/sample_file.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

class Sound final : public DecodedRecording {
 public:
  explicit Sound(StoredFile file);  // Throws Refusal.

  const SF_INFO& info() const { return info_; }
  SampleLayout layout() const;
  std::optional<SampleLayout> stored_layout() const;  // In the file. None if it is compressed.
  std::string log() const;                            // What libsndfile made of the header.

  std::string name() const override { return file_.name(); }
  std::optional<Count> size() const override;

 private:
  void open();
  std::span<const std::byte> decode() override;
  void restart() override;

  const StoredFile file_;
  Count place_ = 0;    // Of libsndfile in the file.
  std::string fault_;  // Of a read that libsndfile asked for.
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> sound_{nullptr, sf_close};
  std::vector<double> batch_;  // Room for values of any type.
  Count frames_read_ = 0;
};

// The readers of WAV files, and of all other sound files.
SampleFile open_wav(const StoredFile& stored, const FileOptions& options);
SampleFile open_sound(const StoredFile& stored, const FileOptions& options);

}  // namespace spectrad
