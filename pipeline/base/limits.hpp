// The sizes past which a stream or a product is refused. docs/reference/limits.md lists them for
// users.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::limits {

constexpr Count frame_samples = Count{1} << 40;
constexpr Count whole_frame_samples = Count{1} << 27;  // Past this, a frame is cut into slabs.
constexpr Count slabs = 16384;                         // Of all its channels, in one round.
// That a stage reads along a series, in one channel.
constexpr Count series_values = Count{1} << 30;
constexpr Count text_file_bytes = 64 * MiB;  // That a stage is given.
constexpr Count table_values = Count{1} << 27;
constexpr Count kernel_bytes = 64 * KiB;
constexpr int kernel_parameters = 64;
constexpr int frame_axes = 3;
constexpr Count channels = Count{1} << 22;
constexpr std::size_t channel_axes = 8;  // Of an input.
constexpr Count named_channels = 4096;   // Past this, stages make up no names for their channels.
constexpr Count level_bits = 12;         // Of the codes that a table of levels can serve.
constexpr Count planar_samples = Count{1} << 26;
constexpr Count reduced_frames = Count{1} << 32;
constexpr Count result_samples = Count{1} << 61;  // Of the stream, in one result.
constexpr Count mixed_values = Count{1} << 28;    // Of a frame, in all the channels that are mixed.
constexpr Count run_blocks = 64;
constexpr std::size_t missing_in_task = 1024;  // Stretches of flagged samples,
constexpr std::size_t missing_in_ring = 65536;
constexpr std::size_t waiting_changes = 1024;  // Of one stream's parameters,
constexpr Count waiting_table_bytes = GiB;     // and the tables that they bring.
constexpr Count piece_bytes = 128 * MiB;
constexpr Count cpu_threads = 256;
constexpr int stages = 32;
constexpr std::size_t path_stages = 256;  // From the input to a product, through `from`.
constexpr int products = 1024;
constexpr int streams = 1024;
constexpr int devices = 64;

}  // namespace spectrad::limits
