/* Prints the peak of each spectrum of a `shared_memory` output of one channel, in single precision.
 *
 *   cc -o consume consume.c && ./consume /run/spectrad/psd.sock */
#include <spectrad.h>
#include <stdio.h>

int main(int count, char** arguments) {
  struct spectrad_reader reader;
  const struct spectrad_message* message = NULL;
  if (count != 2 || spectrad_reader_open(&reader, arguments[1]) < 0) return perror("open"), 1;
  while ((message = spectrad_next(&reader)) != NULL) {
    if (message->type != SPECTRAD_IS_DATA) fputs(spectrad_line(message), stdout);
    for (int64_t piece = 0; piece < message->pieces; ++piece) {
      int64_t bytes = 0;
      int64_t peak = 0;
      const float* values = spectrad_piece(&reader, message, piece, &bytes);
      const int64_t bins = bytes / (int64_t)sizeof(float) / message->count;
      for (int64_t result = 0; result < message->count; ++result, values += bins) {
        for (int64_t bin = peak = 0; bin < bins; ++bin)
          peak = values[bin] > values[peak] ? bin : peak;
        printf("bin %lld\n", (long long)peak);
      }
    }
    fflush(stdout);
    if (spectrad_release(&reader, message) < 0) break;
  }
  spectrad_reader_close(&reader);
  return 0;
}
