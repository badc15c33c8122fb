// Takes one framed connection's bytes apart: lines to the parser, payloads to the assembly.
// It does no I/O of its own, so that a fuzzer can stand in for the socket.
#pragma once

#include "daemon/io/tcp/assembly.hpp"

namespace spectrad {

class FramedSession {
 public:
  // Never waits: it gives 0 bytes if there are none yet, and none at the end.
  using Read = std::function<std::optional<Count>(std::span<std::byte> room)>;

  enum class Outcome {
    moved,    // Call again.
    starved,  // Call again when there is more to read.
    held,     // Call again when the assembly or its ring has changed.
    ended,
  };

  FramedSession(Assembly& assembly, const SampleLayout& layout);

  // Throws Refusal for a header that cannot be taken.
  Outcome step(const Read& read);

  // The assembly points at the session until this is called.
  void leave() { assembly_.leave(cursor_); }

  Count samples() const { return samples_; }
  Count repeated_samples() const { return cursor_.repeated; }
  Count unread_bytes() const { return std::ssize(unread_); }
  bool in_message() const { return cursor_.samples.count > 0 || skipping_ > 0 || !unread_.empty(); }
  bool in_header() const { return !header_ && cursor_.samples.count == 0 && !unread_.empty(); }
  Count headers() const { return headers_; }
  const std::string& first_unknown_type() const { return unknown_type_; }

 private:
  Outcome read_header(const Read& read);
  Outcome offer_header();
  Outcome read_samples(const Read& read);
  std::optional<Count> take(std::span<std::byte> room, const Read& read);
  std::optional<Count> discard(Count bytes, const Read& read);

  Assembly& assembly_;
  const SampleLayout layout_;
  Assembly::Cursor cursor_;
  std::string unread_;  // Came with the last line, and belongs to what follows it.
  std::optional<framing::Header> header_;
  Count skipping_ = 0;
  Count samples_ = 0;
  Count headers_ = 0;
  std::string unknown_type_;
  std::vector<std::byte> waste_;
};

}  // namespace spectrad
