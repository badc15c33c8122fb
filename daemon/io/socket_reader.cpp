#include "daemon/io/socket_reader.hpp"

#include <netinet/udp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <utility>

namespace spectrad {
namespace {

constexpr Count joined_bytes = 64 * KiB;  // The most that the kernel joins.
constexpr Count most_messages = 32;
constexpr Count chunk_bytes = most_messages * joined_bytes;
constexpr Count chunk_count = SocketReader::memory_bytes / chunk_bytes;
constexpr auto nap = std::chrono::microseconds(100);

bool has_datagrams(const Port& port, int milliseconds) {
  pollfd watched{port.socket.get(), POLLIN, 0};
  return ::poll(&watched, 1, milliseconds) > 0;
}

Count datagram_bytes_of(const mmsghdr& message) {
  const cmsghdr* note = CMSG_FIRSTHDR(&message.msg_hdr);
  int bytes = static_cast<int>(message.msg_len);
  if (note != nullptr && note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO)
    std::memcpy(&bytes, CMSG_DATA(note), sizeof(bytes));
  return bytes;
}

}  // namespace

// The chunk that came back last is lent first, so a slow stream touches little of the memory.
struct SocketReader::Chunks : std::enable_shared_from_this<Chunks> {
  Chunks() {
    if (!memory) throw std::bad_alloc();
    // With small pages, each large datagram would miss the TLB in three threads. It is only advice.
    ::madvise(memory.get(), memory_bytes, MADV_HUGEPAGE);
    for (Count index = 0; index < chunk_count; ++index)
      free.push_back(memory.get() + index * chunk_bytes);
  }

  // Null if none comes back soon.
  std::shared_ptr<std::byte> lend() {
    std::unique_lock lock(mutex);
    if (!returned.wait_for(lock, std::chrono::milliseconds(20), [this] { return !free.empty(); }))
      return nullptr;
    std::byte* chunk = free.back();
    free.pop_back();
    return {chunk, [self = shared_from_this()](std::byte* back) {
              const std::scoped_lock held(self->mutex);
              self->free.push_back(back);
              self->returned.notify_one();
            }};
  }

  std::unique_ptr<std::byte, void (*)(void*)> memory{
      static_cast<std::byte*>(std::aligned_alloc(chunk_bytes, memory_bytes)), &std::free};
  std::mutex mutex;
  std::condition_variable returned;
  std::vector<std::byte*> free;
};

SocketReader::SocketReader(std::shared_ptr<const Port> port,
                           std::function<void(std::vector<Datagrams>)> hand_over)
    : port_(std::move(port)),
      hand_over_(std::move(hand_over)),
      chunks_(std::make_shared<Chunks>()) {
  const int on = 1;
  ::setsockopt(port_->socket.get(), SOL_UDP, UDP_GRO, &on, sizeof(on));
  thread_ = std::jthread([this](const std::stop_token& quit) { run(quit); });
  ::pthread_setname_np(thread_.native_handle(), "packets");
}

bool SocketReader::is_short_of_memory() const {
  const std::scoped_lock lock(chunks_->mutex);
  return std::ssize(chunks_->free) < chunk_count / 8;
}

Instant SocketReader::caught_up() {
  const Instant now = Clock::now();
  const bool is_idle = !has_datagrams(*port_, 0) && !is_receiving_;
  return caught_up_ = is_idle ? now : std::max(caught_up_, emptied_.load());
}

void SocketReader::run(const std::stop_token& quit) {
  const bool may_nap = port_->buffer_bytes() >= 8 * MiB;
  while (!quit.stop_requested() && Clock::now() < finish_by_.load()) {
    if (std::ssize(unused_) < joined_bytes) {
      chunk_ = nullptr;
      if (!(chunk_ = chunks_->lend())) continue;
      unused_ = {chunk_.get(), chunk_bytes};
    }
    const bool is_finishing = finish_by_.load() != never;
    is_receiving_ = true;
    const bool has_more = receive();
    is_receiving_ = false;
    if (has_more) continue;
    if (is_finishing) break;
    // Being woken for each datagram of a fast stream costs more than receiving it.
    if (may_nap && Clock::now() - last_arrival_ < 2 * nap && is_busy_) {
      std::this_thread::sleep_for(nap);
    } else {
      has_datagrams(*port_, 50);
    }
  }
  has_finished_ = true;
  hand_over_({});
}

// False if it has emptied the socket.
bool SocketReader::receive() {
  struct Slot {
    iovec room;
    sockaddr_storage peer;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> note;
  };
  std::array<Slot, most_messages> places;
  std::array<mmsghdr, most_messages> messages;
  const Count asked = std::ssize(unused_) / joined_bytes;
  for (Count index = 0; index < asked; ++index) {
    Slot& place = places[index];
    place.room = {unused_.data() + index * joined_bytes, joined_bytes};
    messages[index] = {
        {&place.peer, sizeof(place.peer), &place.room, 1, place.note.data(), place.note.size()}};
  }
  const Instant before = Clock::now();
  const int count = ::recvmmsg(port_->socket.get(), messages.data(), asked, MSG_DONTWAIT, nullptr);
  if (count > 0) {
    std::vector<Datagrams> all(count);
    const Instant now = Clock::now();
    is_busy_ = now - std::exchange(last_arrival_, now) < 3 * nap;
    for (int index = 0; index < count; ++index) {
      all[index] = {unused_.subspan(index * joined_bytes, messages[index].msg_len),
                    datagram_bytes_of(messages[index]), places[index].peer, now, chunk_};
    }
    unused_ =
        unused_.subspan((count - 1) * joined_bytes + round_up(std::ssize(all.back().bytes), 64));
    hand_over_(std::move(all));
  }
  if (count < asked) emptied_ = before;
  return count == asked;
}

}  // namespace spectrad
