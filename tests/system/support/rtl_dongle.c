// Stands in for librtlsdr under the real rtl_tcp: it plays the file $RECORDING again and again.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void (*Callback)(unsigned char* bytes, uint32_t count, void* context);

static _Atomic int playing;

int rtlsdr_get_device_count(void) {
  return 1;
}

int rtlsdr_get_device_usb_strings(uint32_t index, char* maker, char* product, char* serial) {
  *maker = *product = *serial = '\0';
  return (int)index;
}

const char* rtlsdr_get_device_name(uint32_t index) {
  return index == 0 ? "a recording" : "";
}

int rtlsdr_open(void** device, uint32_t index) {
  *device = &playing;
  return (int)index;
}

int rtlsdr_read_async(void* device, Callback callback, void* context) {
  static unsigned char bytes[1 << 20];
  FILE* file = fopen(getenv("RECORDING"), "rb");
  const size_t count = fread(bytes, 1, sizeof(bytes), file);
  for (playing = device != NULL; playing; usleep(100000)) callback(bytes, count, context);
  return fclose(file);
}

int rtlsdr_cancel_async(void) {
  return playing = 0;
}

#define IGNORE(name)        \
  int rtlsdr_##name(void) { \
    return 0;               \
  }
IGNORE(close)
IGNORE(reset_buffer)
IGNORE(get_tuner_type)
IGNORE(get_tuner_gains)
IGNORE(set_bias_tee)
IGNORE(set_direct_sampling)
IGNORE(set_center_freq)
IGNORE(set_sample_rate)
IGNORE(set_freq_correction)
IGNORE(set_tuner_gain)
IGNORE(set_tuner_gain_mode)
