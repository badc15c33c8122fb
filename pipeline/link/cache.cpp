#include "pipeline/link/cache.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace spectrad {
namespace {

namespace fs = std::filesystem;

fs::path find_folder() {
  for (const auto& [variable, within] : {std::pair{"CACHE_DIRECTORY", ""},
                                         {"XDG_CACHE_HOME", "spectrad"},
                                         {"HOME", ".cache/spectrad"}}) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value != '/') continue;
    const fs::path folder = fs::path(value) / within;
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    return ::access(folder.c_str(), W_OK) == 0 ? folder : fs::path();
  }
  return {};
}

}  // namespace

const fs::path& cache_folder() {
  static const fs::path found = find_folder();
  return found;
}

bool has_cache() {
  return !cache_folder().empty();
}

std::string read_cached(const std::string& name) {
  std::ostringstream content;
  if (has_cache()) content << std::ifstream(cache_folder() / name, std::ios::binary).rdbuf();
  return content.str();
}

// Workers start side by side, so none may see half a file.
void write_cached(const std::string& name, const std::string& content) {
  if (!has_cache()) return;
  const fs::path draft = cache_folder() / fmt::format("{}.{}", name, ::gettid());
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  std::error_code ignored;
  if (file) fs::rename(draft, cache_folder() / name, ignored);
  fs::remove(draft, ignored);
}

}  // namespace spectrad
