#include "daemon/io/tcp/framed_session.hpp"

#include <fmt/core.h>

#include <array>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using Outcome = FramedSession::Outcome;

Outcome outcome_of(const std::optional<Count>& bytes) {
  if (!bytes) return Outcome::ended;
  return *bytes > 0 ? Outcome::moved : Outcome::starved;
}

}  // namespace

FramedSession::FramedSession(Assembly& assembly, const SampleLayout& layout)
    : assembly_(assembly), layout_(layout) {
  assembly_.join(cursor_);
}

Outcome FramedSession::step(const Read& read) {
  if (header_) return offer_header();
  if (cursor_.samples.count > 0) return read_samples(read);
  if (skipping_ == 0) return read_header(read);
  const std::optional<Count> bytes = discard(skipping_, read);
  skipping_ -= bytes.value_or(0);
  if (bytes > 0) {
    assembly_.ring().pass_over(*bytes, "skipped the payload of a message that is not of type data");
  }
  return outcome_of(bytes);
}

Outcome FramedSession::read_header(const Read& read) {
  unread_.erase(0, unread_.find_first_not_of(" \t\r\n"));
  if (!unread_.empty() && unread_.front() != '{') {
    throw Refusal(samples_ == 0 ? "a message must begin with a line of JSON; bare samples need an "
                                  "input with protocol: raw"
                                : "no line of JSON follows the payload; was its \"bytes\" right?");
  }
  if (const std::size_t end = unread_.find('\n'); end != std::string::npos) {
    header_ = framing::parse_header(std::string_view(unread_).substr(0, end), layout_);
    unread_.erase(0, end + 1);
    ++headers_;
    return Outcome::moved;
  }
  if (std::ssize(unread_) == framing::longest_line) {
    throw Refusal(fmt::format("a line can have at most {}", format_bytes(framing::longest_line)));
  }
  std::array<char, framing::longest_line> piece;
  const std::optional<Count> bytes =
      read(std::as_writable_bytes(std::span(piece).subspan(0, piece.size() - unread_.size())));
  unread_.append(piece.data(), bytes.value_or(0));
  return outcome_of(bytes);
}

Outcome FramedSession::offer_header() {
  if (!assembly_.accept(cursor_, *header_)) return Outcome::held;
  if (!std::holds_alternative<framing::Data>(header_->message)) skipping_ = header_->payload_bytes;
  if (const auto* unknown = std::get_if<framing::Unknown>(&header_->message);
      unknown != nullptr && unknown_type_.empty()) {
    unknown_type_ = unknown->type;
  }
  header_.reset();
  return Outcome::moved;
}

Outcome FramedSession::read_samples(const Read& read) {
  const Assembly::Claim claim = assembly_.claim(cursor_);
  if (claim.must_wait()) return Outcome::held;
  const std::optional<Count> bytes =
      claim.room.empty() ? discard(claim.unwanted_bytes, read) : take(claim.room, read);
  const SampleIndex before = cursor_.samples.first;
  assembly_.fill(cursor_, bytes.value_or(0));
  samples_ += cursor_.samples.first - before;
  return outcome_of(bytes);
}

std::optional<Count> FramedSession::take(std::span<std::byte> room, const Read& read) {
  if (unread_.empty()) return read(room);
  const std::size_t bytes = unread_.copy(reinterpret_cast<char*>(room.data()), room.size());
  unread_.erase(0, bytes);
  return bytes;
}

std::optional<Count> FramedSession::discard(Count bytes, const Read& read) {
  waste_.resize(64 * KiB);
  return take(std::span(waste_).first(std::min(bytes, std::ssize(waste_))), read);
}

}  // namespace spectrad
