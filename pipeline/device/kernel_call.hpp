// The arguments of a user's kernel over a batch. This text is also compiled with that kernel, where
// there are no headers.
#pragma once

namespace spectrad {

// NOLINTBEGIN(modernize-avoid-c-arrays)
struct KernelCall {
  const void* input;  // [frames, channels, elements], as is the output.
  void* output;
  long long frames;
  long long channels;
  long long elements;
  long long sizes[3];   // Of the elements that are here,
  long long origin[3];  // where they begin in their frame,
  long long shape[3];   // and that frame's own sizes.
  long long frame_elements;
  long long first_channel;
  long long first_frame;
  long long first_sample;
  long long frame_samples;  // From one frame's first sample to the next's.
  double parameters[64];
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace spectrad
