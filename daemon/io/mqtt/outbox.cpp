#include "daemon/io/mqtt/outbox.hpp"

#include "daemon/io/wire.hpp"

namespace spectrad {

void Outbox::count(const Message& message, Count sign) {
  constexpr Count overhead = sizeof(Message) + 64;
  bytes_ += sign * (overhead + std::ssize(message.text));
  events_ += message.is_event ? sign : 0;
}

void Outbox::add(Message message) {
  count(message, 1);
  const Place place = messages_.insert(messages_.end(), std::move(message));
  if (place->samples) results_.push_back(place);
  while (bytes_ > most_bytes_ && !results_.empty()) give_up_oldest_result();
  while (bytes_ > most_bytes_ && messages_.size() > 1) {
    const Message oldest = take().value_or(Message{});
    events_lost += oldest.is_event ? 1 : 0;
  }
}

void Outbox::give_up_oldest_result() {
  Place place = results_.front();
  results_.pop_front();
  Range samples = place->samples.value_or(Range{});
  samples_lost += samples.count;
  count(*place, -1);
  if (place != messages_.begin()) {
    const Place before = std::prev(place);
    if (const Range lost = before->samples.value_or(Range{});
        before->is_gap && lost.end() == samples.first) {
      samples = {lost.first, lost.count + samples.count};
      count(*before, -1);
      messages_.erase(before);
    }
  }
  std::string line = wire::line(Delivery(Gap{samples.first, samples.count, GapCause::slow_reader}));
  line.pop_back();
  *place = {.text = std::move(line), .samples = samples, .is_gap = true};
  count(*place, 1);
}

std::optional<Outbox::Message> Outbox::take() {
  if (messages_.empty()) return std::nullopt;
  if (!results_.empty() && results_.front() == messages_.begin()) results_.pop_front();
  Message message = std::move(messages_.front());
  messages_.pop_front();
  count(message, -1);
  return message;
}

void Outbox::put_back(std::list<Message> messages) {
  for (; !messages.empty(); messages.pop_back()) {
    count(messages.back(), 1);
    messages_.push_front(std::move(messages.back()));
    if (messages_.front().samples && !messages_.front().is_gap)
      results_.push_front(messages_.begin());
  }
}

}  // namespace spectrad
