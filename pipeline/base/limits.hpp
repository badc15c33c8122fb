// The sizes past which a stream or a product is refused. docs/limits.md lists them for users.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::limits {

constexpr Count frame_samples = Count{1} << 40;
constexpr Count whole_frame_samples = Count{1} << 27;  // Past this, a frame is cut into slabs.
constexpr Count slabs = 16384;                         // Of all its channels, in one round.
constexpr Count table_values = Count{1} << 27;
constexpr Count kernel_bytes = 64 * KiB;
constexpr int kernel_parameters = 64;
constexpr int frame_axes = 3;
constexpr Count channels = 4096;
constexpr Count planar_samples = Count{1} << 26;
constexpr Count reduced_frames = Count{1} << 32;
constexpr Count taps = 1024;
constexpr Count decimation = 65536;
constexpr Count crossed_values = Count{1} << 28;  // Of a frame, in all channels or all pairs.
constexpr int bands = 256;
constexpr Count piece_bytes = 128 * MiB;
constexpr Count cpu_threads = 256;
constexpr int stages = 32;
constexpr int products = 1024;
constexpr int streams = 1024;
constexpr int devices = 64;

}  // namespace spectrad::limits
