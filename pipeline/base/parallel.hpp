// Shares out work that one core is too slow for, such as reading a file or copying packets.
#pragma once

#include <functional>
#include <span>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// Calls `work` with each index below `count`, on this thread and on the process's helper threads,
// and returns when all are done. It throws what a call has thrown. Any thread may call it: one
// whose helpers are busy or stuck with another's work does its own.
void in_parallel(Count count, const std::function<void(Count)>& work);

void copy_in_parallel(std::span<const std::byte> bytes, std::byte* destination);

}  // namespace spectrad
