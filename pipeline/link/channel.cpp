#include "pipeline/link/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "pipeline/base/limits.hpp"

namespace spectrad {
namespace {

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

// A packet has the index of its kind of message, and then the message's bytes. A task's lists come
// last, each after its length.
constexpr std::size_t most_packet_bytes = sizeof(std::size_t) + sizeof(Message) +
                                          limits::products * sizeof(Job) +
                                          limits::missing_in_task * sizeof(Missing);

// Binding every member of a task by name means that a new one fails to compile until it is listed.
template <class T>
auto fixed_members(T& message) {
  if constexpr (std::is_same_v<std::remove_const_t<T>, Task>) {
    auto& [id, kind, stream, channels, input_offset, samples, first_fresh, slab, output, jobs,
           missing] = message;
    return std::tie(id, kind, stream, channels, input_offset, samples, first_fresh, slab, output);
  } else {
    return std::tie(message);
  }
}

std::vector<std::byte> encode_message(const Message& message) {
  std::vector<std::byte> packet;
  const auto append = [&packet]<class T>(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    const auto bytes = std::as_bytes(std::span(&value, 1));
    packet.insert(packet.end(), bytes.begin(), bytes.end());
  };
  append(message.index());
  std::visit(
      [&](const auto& one) {
        std::apply([&](const auto&... member) { (append(member), ...); }, fixed_members(one));
      },
      message);
  if (const Task* task = std::get_if<Task>(&message)) {
    append(task->jobs.size());
    for (const Job& job : task->jobs) append(job);
    append(task->missing.size());
    for (const Missing& stretch : task->missing) append(stretch);
  }
  return packet;
}

template <std::size_t candidate = 0>
bool make_kind(Message& message, std::size_t index) {
  if constexpr (candidate == std::variant_size_v<Message>) {
    return false;
  } else {
    if (index != candidate) return make_kind<candidate + 1>(message, index);
    message.emplace<candidate>();
    return true;
  }
}

// False if the packet is not a whole message.
bool decode_message(std::span<const std::byte> packet, Message& message) {
  const auto take = [&packet]<class T>(T& value) {
    if (packet.size() < sizeof(T)) return false;
    std::memcpy(static_cast<void*>(&value), packet.data(), sizeof(T));
    packet = packet.subspan(sizeof(T));
    return true;
  };
  const auto take_members = [&](auto& one) {
    return std::apply([&](auto&... member) { return (take(member) && ...); }, fixed_members(one));
  };
  std::size_t index = 0;
  if (!take(index) || !make_kind(message, index) || !std::visit(take_members, message))
    return false;
  const auto take_list = [&](auto& list) {
    std::size_t size = 0;
    bool is_whole = take(size);
    while (is_whole && list.size() < size) is_whole = take(list.emplace_back());
    return is_whole;
  };
  Task* task = std::get_if<Task>(&message);
  return (task == nullptr || (take_list(task->jobs) && take_list(task->missing))) && packet.empty();
}

Channel::Outcome outcome_of(ssize_t bytes) {
  if (bytes > 0) return Channel::Outcome::moved;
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
  return outcome_of(send_with_files(socket_, encode_message(message), files));
}

Channel::Outcome Channel::receive(Message& message, std::vector<Descriptor>& files) const {
  thread_local std::vector<std::byte> packet(most_packet_bytes);
  Envelope envelope(packet.data(), packet.size());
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
  if (bytes > 0 && !decode_message(std::span(packet).first(bytes), message)) return Outcome::closed;
  return outcome_of(bytes);
}

}  // namespace spectrad
