/* Reads samples from the standard input straight into a daemon's ring, as a driver would by DMA.
 *   cc produce.c -o produce && ./produce /run/spectrad/radio.sock < capture.cu8 */
#include <spectrad.h>
#include <stdio.h>

int main(int count, char** arguments) {
  struct spectrad_producer producer;
  if (count != 2) return fputs("usage: produce SOCKET < SAMPLES\n", stderr), 2;
  if (spectrad_open(&producer, arguments[1]) < 0) {
    fprintf(stderr, "%s: %s %s\n", arguments[1], strerror(errno), producer.stream.refusal);
    return 1;
  }
  const struct spectrad_stream* stream = &producer.stream;
  const int64_t piece = stream->most_samples < 65536 ? stream->most_samples : 65536;
  const int64_t granules = (piece + stream->granule - 1) / stream->granule;
  while (!feof(stdin) && !ferror(stdin)) {
    void* room = spectrad_reserve(&producer, granules * stream->granule, 1);
    if (room == NULL) return perror("reserve"), 1;
    const int64_t got = fread(room, spectrad_bytes(stream, stream->granule), granules, stdin);
    if (spectrad_commit(&producer, got * stream->granule) < 0) return perror("commit"), 1;
  }
  spectrad_close(&producer);
  return ferror(stdin) ? 1 : 0;
}
