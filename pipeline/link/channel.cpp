#include "pipeline/link/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <type_traits>

namespace spectrad {
namespace {

static_assert(std::is_trivially_copyable_v<Message>);

constexpr std::size_t most_files = 4;

struct Envelope {
  Envelope(void* message, std::size_t bytes) : body{message, bytes} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
  }

  void make_room_for(std::size_t files) {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(files * sizeof(int));
  }

  iovec body;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_files * sizeof(int))> control{};
};

Channel::Outcome outcome_of(ssize_t bytes) {
  if (bytes == sizeof(Message)) return Channel::Outcome::moved;
  return bytes < 0 && errno == EAGAIN ? Channel::Outcome::would_block : Channel::Outcome::closed;
}

}  // namespace

std::pair<Channel, Descriptor> Channel::make_pair() {
  std::array<int, 2> ends{};
  check_call(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
             "make a socket for a worker");
  std::pair pair{Channel(Descriptor(ends[0])), Descriptor(ends[1])};
  check_call(::fcntl(ends[0], F_SETFL, O_NONBLOCK), "make a socket for a worker");
  return pair;
}

Count send_with_files(const Descriptor& socket, std::span<const std::byte> bytes,
                      std::span<const int> files) {
  Envelope envelope(const_cast<std::byte*>(bytes.data()), bytes.size());
  if (!files.empty()) {
    envelope.make_room_for(files.size());
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(files.size_bytes());
    std::memcpy(CMSG_DATA(rights), files.data(), files.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL));
}

Channel::Outcome Channel::send(const Message& message, std::span<const int> files) const {
  return outcome_of(send_with_files(socket_, std::as_bytes(std::span(&message, 1)), files));
}

Channel::Outcome Channel::receive(Message& message, std::vector<Descriptor>& files) const {
  Envelope envelope(&message, sizeof(message));
  envelope.make_room_for(most_files);
  ssize_t bytes = 0;
  // A peer that exits with unread messages is reported as a reset, ahead of its last words.
  do {
    bytes = ::recvmsg(socket_.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  } while (bytes < 0 && (errno == EINTR || errno == ECONNRESET));

  files.clear();
  const cmsghdr* rights = bytes > 0 ? CMSG_FIRSTHDR(&envelope.header) : nullptr;
  for (std::size_t index = 0;
       rights != nullptr && CMSG_LEN((index + 1) * sizeof(int)) <= rights->cmsg_len; ++index) {
    int number = 0;
    std::memcpy(&number, CMSG_DATA(rights) + index * sizeof(int), sizeof(int));
    files.emplace_back(number);
  }
  return outcome_of(bytes);
}

}  // namespace spectrad
