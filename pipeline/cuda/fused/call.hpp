// The arguments of the fused kernels. This text is also compiled with them, where there are no
// headers.
#pragma once

namespace spectrad {

struct FusedCall {
  const void* samples;  // These are addressed as a sweep's `Source` is.
  long long base;
  long long first;
  long long frame_stride;
  long long element_stride;
  long long channel_stride;
  long long run;
  long long run_stride;
  const double* gains;   // One for each channel, or null.
  const double* levels;  // One for each code, or null.
  const float* window;   // If there is one.
  const double* means;   // Of each frame and channel, where two passes take them off.
  void* between;         // What the first of two passes leaves for the second.
  void* target;          // [frames or sums, target_channels, bins]
  long long target_channels;
  float offset;
  int channels;

  // These are for a down-converter (see `Routine::downconverts`).
  const float* filter;
  const unsigned long long* turns;  // One for each band.
  long long first_sample;           // The stream's index of the first sample of frame 0,
  long long frame_samples;          // and the samples from one frame to the next.

  // A strip is a few frames of one channel that the same threads take in turn, and fold into one
  // sum. None crosses the end of a group, which is a sum's frames.
  int strips;
  int strip_frames;
  int group_frames;
  int group_strips;
};

}  // namespace spectrad
