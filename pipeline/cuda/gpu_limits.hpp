// What the kernels that are compiled at run time need to know of their GPU.
#pragma once

namespace spectrad {

struct GpuLimits {
  int architecture = 0;  // 75 for sm_75.
  bool as_ptx = false;
  int processors = 0;
  int shared_bytes = 0;  // The most that a block can have.

  // Of this worker's GPU. With SPECTRAD_OLDEST_GPU set, it is treated as the oldest kind that is
  // supported, so that the code for those can be tested on any.
  static const GpuLimits& get();
  static GpuLimits oldest() { return {75, true, 0, 64 * 1024}; }
};

}  // namespace spectrad
