/* Writes samples straight into the ring of a spectrad input with `shared_memory: PATH`.
 *
 * This header is the whole library: C99 or C++, on Linux. A producer is for one thread at a time.
 * Samples are counted per channel; with `planar`, counts are multiples of `granule`. Functions that
 * fail return -1 or NULL and set errno, which is EPIPE once the daemon has gone. */
#ifndef SPECTRAD_H
#define SPECTRAD_H

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* NOLINTBEGIN(modernize-*): this is C. */

enum { SPECTRAD_PROTOCOL = 1 };

/* What the daemon says first. The ring's descriptor comes with it. */
struct spectrad_stream {
  int64_t protocol;
  int64_t ring_bytes;
  int64_t sample_bytes; /* Of all channels together. */
  int64_t channels;
  int64_t granule;
  int64_t most_samples; /* That can be reserved at once. */
  int64_t first_sample; /* The stream's index of the first that this producer gives. */
  char format[16];      /* Such as "ci16_le". */
  char refusal[128];    /* Why spectrad_open failed with EBUSY. */
};

enum { SPECTRAD_WAIT, SPECTRAD_ASK, SPECTRAD_COMMIT, SPECTRAD_GAP, SPECTRAD_END, SPECTRAD_TIME };

struct spectrad_request {
  int64_t kind;
  int64_t count; /* Samples, or seconds. */
  int64_t nanoseconds;
};

/* The answer to SPECTRAD_WAIT and SPECTRAD_ASK. */
struct spectrad_room {
  int64_t offset;
  int64_t samples;
};

struct spectrad_producer {
  struct spectrad_stream stream;
  char* ring; /* Mapped twice, end to end. For DMA, pin all 2 * ring_bytes of it. */
  int socket;
  struct spectrad_room room;
};

static inline int spectrad_fail_(int error) {
  errno = error == ECONNRESET ? EPIPE : error;
  return -1;
}

static inline int spectrad_tell_(const struct spectrad_producer* producer, int64_t kind, int64_t count,
                                 int64_t nanoseconds) {
  const struct spectrad_request request = {kind, count, nanoseconds};
  while (send(producer->socket, &request, sizeof request, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return spectrad_fail_(errno);
  }
  return 0;
}

static inline int spectrad_hear_(int socket, struct msghdr* message) {
  ssize_t bytes = 0;
  while ((bytes = recvmsg(socket, message, MSG_CMSG_CLOEXEC)) < 0) {
    if (errno != EINTR) return spectrad_fail_(errno);
  }
  return bytes == (ssize_t)message->msg_iov->iov_len ? 0 : spectrad_fail_(bytes == 0 ? EPIPE : EPROTO);
}

static inline int spectrad_map_(struct spectrad_producer* producer, int file) {
  const size_t bytes = (size_t)producer->stream.ring_bytes;
  char* ring = (char*)mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (ring == MAP_FAILED) return -1;
  producer->ring = ring;
  return mmap(ring + bytes, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED ? -1 : 0;
}

/* Ends the segment, as a crash also does. Nothing may write to the ring afterwards. */
static inline void spectrad_close(struct spectrad_producer* producer) {
  if (producer->ring != NULL) munmap(producer->ring, 2 * (size_t)producer->stream.ring_bytes);
  if (producer->socket >= 0) close(producer->socket);
  producer->ring = NULL;
  producer->socket = -1;
  producer->room.samples = 0;
}

/* Fills in `producer->stream`. Check its format before you write. */
static inline int spectrad_open(struct spectrad_producer* producer, const char* path) {
  struct sockaddr_un address;
  struct iovec body = {&producer->stream, sizeof producer->stream};
  size_t control[CMSG_SPACE(sizeof(int)) / sizeof(size_t)];
  struct msghdr greeting;
  int file = -1;
  int error = 0;
  memset(producer, 0, sizeof *producer);
  memset(&address, 0, sizeof address);
  memset(&greeting, 0, sizeof greeting);
  producer->socket = -1;
  if (strlen(path) >= sizeof address.sun_path) return spectrad_fail_(ENAMETOOLONG);
  address.sun_family = AF_UNIX;
  memcpy(address.sun_path, path, strlen(path));
  greeting.msg_iov = &body;
  greeting.msg_iovlen = 1;
  greeting.msg_control = control;
  greeting.msg_controllen = sizeof control;

  producer->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (producer->socket < 0 || connect(producer->socket, (const struct sockaddr*)&address, sizeof address) < 0 ||
      spectrad_hear_(producer->socket, &greeting) < 0) {
    error = errno;
  } else if (greeting.msg_controllen < CMSG_LEN(sizeof file)) {
    error = EBUSY;
  } else {
    memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&greeting)), sizeof file);
    if (producer->stream.protocol != SPECTRAD_PROTOCOL) error = EPROTO;
    if (error == 0 && spectrad_map_(producer, file) < 0) error = errno;
    close(file);
  }
  if (error != 0) spectrad_close(producer);
  return error != 0 ? spectrad_fail_(error) : 0;
}

/* Where the next samples go, with room for so many in one piece. It gives the same place until they
 * are committed. If the ring is full it waits, or without `wait` fails with EAGAIN. */
static inline void* spectrad_reserve(struct spectrad_producer* producer, int64_t samples, int wait) {
  struct iovec body = {&producer->room, sizeof producer->room};
  struct msghdr answer;
  if (samples < 1 || samples > producer->stream.most_samples) {
    errno = EINVAL;
    return NULL;
  }
  if (producer->room.samples < samples) {
    memset(&answer, 0, sizeof answer);
    answer.msg_iov = &body;
    answer.msg_iovlen = 1;
    if (spectrad_tell_(producer, wait ? SPECTRAD_WAIT : SPECTRAD_ASK, samples, 0) < 0 ||
        spectrad_hear_(producer->socket, &answer) < 0) {
      return NULL;
    }
  }
  if (producer->room.samples >= samples) return producer->ring + producer->room.offset;
  errno = EAGAIN;
  return NULL;
}

/* Hands over the first `samples` of those that were reserved. */
static inline int spectrad_commit(struct spectrad_producer* producer, int64_t samples) {
  if (samples < 0 || samples > producer->room.samples || samples % producer->stream.granule != 0) {
    return spectrad_fail_(EINVAL);
  }
  producer->room.samples -= samples;
  producer->room.offset = (producer->room.offset + samples * producer->stream.sample_bytes) % producer->stream.ring_bytes;
  return spectrad_tell_(producer, SPECTRAD_COMMIT, samples, 0);
}

/* Says that so many samples were lost here. It ends the segment, and takes no room. */
static inline int spectrad_gap(struct spectrad_producer* producer, int64_t samples) {
  if (samples < 0 || samples % producer->stream.granule != 0) return spectrad_fail_(EINVAL);
  return spectrad_tell_(producer, SPECTRAD_GAP, samples, 0);
}

static inline int spectrad_end_segment(struct spectrad_producer* producer) {
  return spectrad_tell_(producer, SPECTRAD_END, 0, 0);
}

/* The UTC of the next sample, since 1970. It dates the segments that begin from here on, until
 * spectrad_end_segment. */
static inline int spectrad_set_time(struct spectrad_producer* producer, int64_t seconds, int64_t nanoseconds) {
  if (seconds < 0 || nanoseconds < 0 || nanoseconds > 999999999) return spectrad_fail_(EINVAL);
  return spectrad_tell_(producer, SPECTRAD_TIME, seconds, nanoseconds);
}

/* NOLINTEND(modernize-*) */

#endif
