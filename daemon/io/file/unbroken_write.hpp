// A write to a file that `kill -9` cannot cut short.
//
// The kernel copies a write page by page, and gives up between two pages once the writer has been
// killed. So a write that crosses a page is made by a short-lived child, which shares the daemon's
// memory but not its death. Killing the child too, as systemd and the OOM killer may, can still cut
// the write; `file_repair.hpp` is for that.
#pragma once

#include "pipeline/link/descriptor.hpp"

namespace spectrad {

// Like `write_at`.
void write_unbroken(const Descriptor& file, std::span<const std::byte> bytes, Count offset);

}  // namespace spectrad
