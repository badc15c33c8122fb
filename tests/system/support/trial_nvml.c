/* Stands in for libnvidia-ml.so.1. It tells what the files in $TRIAL_GPU say: each has a number.
 * "xid" is told once, "hang" makes every call wait, and "error" is what every call returns. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int told(const char* name, int usual) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("TRIAL_GPU"), name);
  FILE* file = fopen(path, "r");
  if (file == NULL) return usual;
  if (fscanf(file, "%d", &usual) == 1 && name[0] == 'x') unlink(path);
  fclose(file);
  return usual;
}

static int outcome(void) {
  while (told("hang", 0)) usleep(10000);
  return told("error", 0);
}

#define READING(function, type, name, usual) \
  int function(void* gpu, type* value) {     \
    *value = told(name, usual);              \
    return outcome();                        \
  }
READING(nvmlDeviceGetPowerUsage, unsigned, "power", 123456)
READING(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "reasons", 0x5)
READING(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "width", 8)
READING(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "most_width", 16)
READING(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, "generation", 5)

/* Without its file, this reading is not supported. */
int nvmlDeviceGetMaxPcieLinkGeneration(void* gpu, unsigned* value) {
  *value = told("most_generation", 0);
  return *value ? outcome() : 3;
}

int nvmlInit_v2(void) {
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** gpu) {
  *gpu = told("error", 0) ? NULL : gpu;
  return outcome();
}

/* The version is the structure's size, with 1 in its top byte. */
int nvmlDeviceGetTemperatureV(void* gpu, int temperature[3]) {
  temperature[2] = 61;
  return temperature[0] == 0x100000C ? outcome() : 25;
}

int nvmlDeviceGetTotalEccErrors(void* gpu, int type, int counter, unsigned long long* count) {
  *count = type == 0 ? 3 : 1;
  return outcome();
}

int nvmlDeviceGetFieldValues(void* gpu, int count, unsigned field[10]) {
  field[7] = field[0] == 230 ? 0 : 3;
  field[8] = told("action", 0);
  return outcome();
}

int nvmlEventSetCreate(void** set) {
  return 0;
}

int nvmlDeviceRegisterEvents(void* gpu, unsigned long long types, void* set) {
  return types == 8 ? 0 : 2;
}

int nvmlEventSetWait_v2(void* set, unsigned long long event[4], unsigned milliseconds) {
  usleep(20000);
  event[2] = told("xid", 0);
  return event[2] ? 0 : 10;
}
