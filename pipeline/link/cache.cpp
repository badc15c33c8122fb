#include "pipeline/link/cache.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace spectrad {
namespace {

namespace fs = std::filesystem;

// Empty if there is none that can be written.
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

const fs::path& folder() {
  static const fs::path found = find_folder();
  return found;
}

}  // namespace

bool has_cache() {
  return !folder().empty();
}

std::string read_cached(const std::string& name) {
  std::ostringstream content;
  if (has_cache()) content << std::ifstream(folder() / name, std::ios::binary).rdbuf();
  return content.str();
}

// Workers start side by side, so none may see half a file.
void write_cached(const std::string& name, const std::string& content) {
  if (!has_cache()) return;
  const fs::path draft = folder() / fmt::format("{}.{}", name, ::gettid());
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  std::error_code ignored;
  if (file) fs::rename(draft, folder() / name, ignored);
  fs::remove(draft, ignored);
}

}  // namespace spectrad
