// Files that save time at the next start: compiled kernels and measured FFT plans. Losing them, or
// having nowhere to keep them, costs only that time.
#pragma once

#include <filesystem>
#include <string>

namespace spectrad {

const std::filesystem::path& cache_folder();  // Empty if there is none that can be written.
bool has_cache();
std::string read_cached(const std::string& name);  // Empty if there is none.
void write_cached(const std::string& name, const std::string& content);

}  // namespace spectrad
