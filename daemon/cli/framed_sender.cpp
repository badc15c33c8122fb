#include "daemon/cli/framed_sender.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <utility>

#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr auto greeting_timeout = 3s;
constexpr auto silence_timeout = 10s;
constexpr Count longest_message = MiB;  // A longer piece is shared among the connections.
constexpr std::size_t most_spares = 4;

std::string in_words(const SampleLayout& layout) {
  return fmt::format("{} in {}{}", layout.format.full_name(), plural(layout.channels, "channel"),
                     layout.planar > 1 ? fmt::format(", planar {}", layout.planar) : "");
}

}  // namespace

FramedSender::FramedSender(Options options)
    : options_(std::move(options)), name_(fmt::format("send-{:08x}", std::random_device()())) {
  connect();
  if (options_.missing_first == 0) return;
  const Range missing{end_, options_.missing_first};
  origin_ = delivered_ = sent_ = end_ = missing.end();
  write({framing::Missing{missing}});
}

// Runs `action` again on a new connection for as long as connections break.
template <class Action>
void FramedSender::persist(Action action) {
  std::optional<Instant> deadline;
  for (Duration pause = 10ms;; pause = std::min<Duration>(2 * pause, 1s)) {
    try {
      if (!client_) {
        connect();
        deadline.reset();
        pause = 10ms;
      }
      return action();
    } catch (const ConnectionError& error) {
      stripes_.clear();
      client_.reset();
      if (!deadline) {
        log::warning("lost the connection to {}; trying again for {}", options_.address.text(),
                     format_duration(options_.patience));
        deadline = Clock::now() + to_duration(options_.patience);
      }
      if (Clock::now() >= *deadline) {
        throw std::runtime_error(fmt::format("{}; only the first {} had been delivered",
                                             error.what(), plural(delivered_ - origin_, "sample")));
      }
      std::this_thread::sleep_for(pause);
    }
  }
}

void FramedSender::connect() {
  client_.emplace(options_.address, options_.token).give_up_after(silence_timeout);
  unread_.clear();
  const std::optional<framing::Reply> reply = next_reply(greeting_timeout);
  if (!reply || !reply->ack || !reply->layout) {
    throw ConnectionError(options_.address.text() +
                          (ack_.run.empty()
                               ? " sends no ack, so it is not an input with protocol: framed"
                               : " does not answer"));
  }
  if (options_.layout && in_words(layout()) != in_words(*reply->layout)) {
    throw Refusal(fmt::format("these samples are {}, but {} takes {}", in_words(layout()),
                              options_.address.text(), in_words(*reply->layout)));
  }
  options_.layout = reply->layout;
  greet(*reply->ack);
  if (options_.connections > 1) open_stripes();
}

// Not before the daemon has heard the greeting, which their samples would otherwise overtake.
void FramedSender::open_stripes() {
  while (ack_.sender != name_) listen(1s);
  for (Count count = 0; count < options_.connections; ++count) {
    Client client(options_.address, options_.token);
    client.give_up_after(silence_timeout);
    stripes_.emplace_back(std::move(client), *client_);
  }
}

void FramedSender::greet(const framing::Ack& ack) {
  if (ack_.run.empty()) {
    origin_ = found_at_ = delivered_ = end_ = ack.received;
  } else if (ack.run != ack_.run) {
    found_at_ = ack.began_at;
    log::warning("the daemon has started again; going on from sample {}",
                 std::max(ack.received, delivered_));
  }
  ack_ = ack;
  if (ack.received > end_ || (ack.sender != name_ && ack.received != found_at_)) {
    throw std::runtime_error("another sender has fed " + options_.address.text() + " meanwhile");
  }
  sent_ = std::max(ack.received, delivered_);
  if (ack.received < sent_) {
    write({framing::Resume{sent_}});
  } else if (ack.sender != name_) {
    // The last sender may have left its segment open. A new run may have this one's.
    sent_ == origin_ ? write({framing::End{sent_}}) : write({framing::Resume{sent_}});
  }
  if (const SampleIndex kept = kept_.empty() ? end_ : kept_.front().samples.first; sent_ < kept) {
    log::warning("{} from {} on had not been delivered, and no longer fit in --keep",
                 plural(kept - sent_, "sample"), sent_);
    write({framing::Missing{{sent_, kept - sent_}}});
    lost_ += kept - std::exchange(sent_, kept);
  }
}

std::span<std::byte> FramedSender::room(Count bytes) {
  next_.resize(std::max(std::ssize(next_), partial_bytes_ + bytes));
  return std::span(next_).subspan(partial_bytes_, bytes);
}

void FramedSender::send(std::span<const std::byte> bytes) {
  const Count given = partial_bytes_ + std::ssize(bytes);
  partial_bytes_ = given % layout().granule_bytes();
  if (const Count whole = given - partial_bytes_; whole > 0) {
    const std::vector partial(next_.begin() + whole, next_.begin() + given);
    const auto piece = std::make_shared<std::vector<std::byte>>();
    // A small piece is copied, or it would keep far more memory than it counts for.
    if (2 * whole < std::ssize(next_)) {
      piece->assign(next_.begin(), next_.begin() + whole);
    } else {
      piece->swap(next_);
      if (!spares_.empty()) next_ = std::move(spares_.back());
      if (!spares_.empty()) spares_.pop_back();
    }
    next_.resize(std::max(next_.size(), partial.size()));
    std::ranges::copy(partial, next_.begin());
    end_ = kept_.emplace_back(Piece{{end_, layout().samples_in(whole)}, piece}).samples.end();
  }
  persist([this] { flush(); });
}

void FramedSender::flush() {
  for (listen(0ms); sent_ < end_; listen(sent_ < end_ && sent_ >= ack_.window ? 1s : 0ms)) {
    const Piece& piece = *std::ranges::upper_bound(
        kept_, sent_, {}, [](const Piece& one) { return one.samples.end(); });
    const Count most = layout().samples_in(round_up(longest_message, layout().granule_bytes()));
    const Range samples{sent_, std::min({piece.samples.end(), ack_.window, sent_ + most}) - sent_};
    if (samples.count <= 0) continue;
    send_data(piece, samples);
    sent_ = samples.end();
  }
}

void FramedSender::send_data(const Piece& piece, Range samples) {
  const std::span payload = std::span(*piece.bytes)
                                .subspan(layout().bytes_of(samples.first - piece.samples.first),
                                         layout().bytes_of(samples.count));
  const framing::Header header{framing::Data{
      samples, options_.start_time
                   ? options_.start_time->after(samples.first - origin_, options_.sample_rate)
                   : std::nullopt}};
  if (stripes_.empty()) return write(header, payload);
  // In turn, but a slow connection is passed over, so that it does not set the pace of all.
  Stripe* chosen = &stripes_[pieces_sent_++ % stripes_.size()];
  for (Stripe& other : stripes_) {
    if (other.backlog() < chosen->backlog()) chosen = &other;
  }
  chosen->send({line_for(header, payload), payload, piece.bytes});
}

void FramedSender::finish() {
  persist([this] {
    flush();
    // An end that waits for a broken stripe would make a hole of what that was carrying.
    while (!stripes_.empty() && ack_.received < end_) listen(1s);
    write({framing::End{end_}});
    const Instant notice = Clock::now() + 3s;
    for (bool said = false; (options_.keep_bytes > 0 ? delivered_ : ack_.received) < end_;) {
      listen(1s);
      if (Clock::now() > notice && !std::exchange(said, true)) {
        log::warning("waiting for the last results to be delivered; the daemon's status says why");
      }
    }
    part();
  });
  if (partial_bytes_ > 0) {
    log::warning("the last {} did not make a whole sample of every channel, and went unsent",
                 plural(partial_bytes_, "byte"));
  }
  if (lost_ > 0) throw std::runtime_error(plural(lost_, "sample") + " became a gap");
}

// The daemon closes when it has read all, and only then will it take another sender.
void FramedSender::part() {
  stripes_.clear();
  client_->stop_sending();
  try {
    for (std::array<std::byte, KiB> unwanted{}; client_->receive(unwanted) > 0;) {
    }
  } catch (const ConnectionError&) {
    if (delivered_ < end_) throw;
  }
}

std::string FramedSender::line_for(framing::Header header,
                                   std::span<const std::byte> payload) const {
  header.payload_bytes = std::ssize(payload);
  header.sender = name_;
  return framing::line(header);
}

void FramedSender::write(const framing::Header& header, std::span<const std::byte> payload) try {
  const std::string line = line_for(header, payload);
  client_->send(std::as_bytes(std::span(line)));
  client_->send(payload);
} catch (const ConnectionError&) {
  listen(0ms);  // The daemon's last words may be a reason, or that more was delivered.
  throw;
}

std::optional<framing::Reply> FramedSender::next_reply(std::chrono::milliseconds patience) {
  while (unread_.find('\n') == std::string::npos && std::ssize(unread_) < framing::longest_line) {
    if (!client_->hears_within(patience)) return std::nullopt;
    std::array<char, framing::longest_line> piece{};
    const Count bytes = client_->receive(std::as_writable_bytes(std::span(piece)));
    if (bytes == 0) throw ConnectionError(options_.address.text() + " closed the connection");
    unread_.append(piece.data(), bytes);
  }
  const std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  framing::Reply reply;
  try {
    reply = framing::parse_reply(line);
  } catch (const Refusal& refusal) {
    reply.error = fmt::format("it is not a framed input ({})", refusal.what());
  }
  if (reply.error.empty()) return reply;
  throw std::runtime_error(
      fmt::format("cannot send to {}: {}", options_.address.text(), reply.error));
}

void FramedSender::listen(std::chrono::milliseconds patience) {
  while (const std::optional<framing::Reply> reply = next_reply(std::exchange(patience, 0ms))) {
    if (!reply->ack) continue;
    ack_ = *reply->ack;
    if (ack_.sender != name_) continue;  // The daemon has yet to hear this sender, or refuses it.
    if (ack_.received > end_) {
      throw std::runtime_error("another sender is feeding " + options_.address.text() + " too");
    }
    delivered_ = std::max(delivered_, ack_.delivered);
    sent_ = std::max(sent_, ack_.received);
    forget();
  }
}

void FramedSender::forget() {
  const SampleIndex affordable = end_ - layout().samples_in(options_.keep_bytes);
  const SampleIndex needed = std::max(delivered_, std::min(ack_.received, affordable));
  for (; !kept_.empty() && kept_.front().samples.end() <= needed; kept_.pop_front()) {
    const auto& bytes = kept_.front().bytes;
    if (bytes.use_count() == 1 && spares_.size() < most_spares)
      spares_.push_back(std::move(*bytes));
  }
}

}  // namespace spectrad
