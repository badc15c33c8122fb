// Copies the samples around a product's events out of the stream's ring. It is for one thread,
// which the disk may block in any call but the constructor.
//
// An event is told of some results after it has begun. So the capturer holds the ring's samples
// from that far behind the latest result, and `before` further. The stream waits for a disk that is
// slow.
#pragma once

#include <list>
#include <set>

#include "daemon/io/capture/capture_file.hpp"
#include "daemon/io/capture/capture_settings.hpp"
#include "daemon/io/capture/capture_shelf.hpp"
#include "daemon/io/output.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

class Capturer {
 public:
  Capturer(const CaptureTarget& target, const OutputContext& context);

  void hold() { hold_.emplace(*ring_); }  // On any thread, before all other calls.
  void take_up_earlier_files();
  void take(const Delivery& delivery);
  void switch_to(const Description& description, SampleIndex first_sample);
  void revise(CaptureTarget target) { target_ = std::move(target); }
  void look_after();
  void close();

  OutputStatus status() const;

 private:
  struct Capture {
    CaptureFile file;
    SampleIndex limit = 0;  // It takes no sample from there on.
    bool has_description = false;
    bool is_described = false;  // As it will be, unless another event comes.
  };

  void note(const Event& event);
  bool may_begin(SampleIndex sample);
  void begin(const Event& event);
  SampleIndex end_of_capture(const Capture& capture) const;
  void write_until(SampleIndex reached, bool breaks_off);
  bool write(Capture& capture, bool breaks_off);
  void fail(const std::filesystem::path& path, const std::system_error& error, Count events);

  CaptureTarget target_;
  Description description_;
  const InputSignal signal_;
  const std::shared_ptr<Ring> ring_;
  std::shared_ptr<FolderIndex> folder_;
  std::optional<Ring::Hold> hold_;
  std::list<Capture> captures_;  // That may still grow.
  std::set<Count> known_;        // The events that have begun, and not ended.
  CaptureShelf shelf_;
  SampleIndex reached_ = 0;     // By the results.
  SampleIndex told_until_ = 0;  // By the results whose events have come.
  SampleIndex last_break_ = 0;  // No capture reaches across one.
  double spent_ = 0;            // Files that count against the limit,
  SampleIndex spent_at_ = 0;    // as of this sample.
  Count finished_ = 0;
  Count skipped_ = 0;
  std::string problem_;
  Instant failed_at_;
  bool is_closed_ = false;
  log::Throttle warnings_{log::Level::warning};
};

}  // namespace spectrad
