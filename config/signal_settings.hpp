// Reads the keys of an `input` that describe its samples, whichever transport brings them.
#pragma once

#include "pipeline/base/options.hpp"
#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

// Those keys. A key that is added here is accepted by every kind of input, and is in the schema.
const OptionTable& signal_options();

// The further keys of the kinds of input that can take spectra.
OptionTable spectra_options();

// These throw Refusal. The caller passes the format, since a transport may imply one.
SampleFormat as_format(const Setting& setting);
Count as_channel_count(const Setting& setting);  // Of all the axes together.
SampleLayout read_layout(const Keys& input, SampleFormat format);
InputSignal read_signal(const Keys& keys, SampleFormat format);
// For a key whose option is live. The signal has its layout already.
void read_live_signal_key(const Setting& setting, InputSignal& signal);

}  // namespace spectrad
