#include "daemon/engine/host_memory.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

namespace spectrad {
namespace {

constexpr Count no_memory_limit = std::numeric_limits<Count>::max();

// Where one version of cgroups keeps its figures of memory.
struct CgroupLayout {
  const char* root;
  const char* limit;
  const char* usage;
  const char* stat_prefix;  // Of the keys in memory.stat that include the groups below.
};

constexpr CgroupLayout cgroup_v1{"/sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                 "memory.usage_in_bytes", "total_"};
constexpr CgroupLayout cgroup_v2{"/sys/fs/cgroup", "memory.max", "memory.current", ""};

// The number after `key`, or with no key the one that the file begins with.
std::optional<Count> read_figure(const std::filesystem::path& path, const std::string& key = {}) {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  Count figure = 0;
  return file >> figure ? std::optional(figure) : std::nullopt;
}

Count room_in_group(const std::filesystem::path& group, const CgroupLayout& layout) {
  const std::optional<Count> limit = read_figure(group / layout.limit);
  if (!limit) return no_memory_limit;
  Count used = read_figure(group / layout.usage).value_or(0);
  // The totals `file` and `cache` would include shared memory, and so the rings.
  for (const std::string key : {"active_file", "inactive_file"})
    used -= read_figure(group / "memory.stat", layout.stat_prefix + key).value_or(0);
  return *limit - std::clamp<Count>(used, 0, *limit);
}

// Every group on the way limits the process. In a container, only the root may be visible.
Count room_along(const std::filesystem::path& path, const CgroupLayout& layout) {
  std::filesystem::path group = layout.root;
  Count room = room_in_group(group, layout);
  for (const auto& step : path.relative_path())
    room = std::min(room, room_in_group(group /= step, layout));
  return room;
}

}  // namespace

Count room_in_cgroups() {
  Count available = no_memory_limit;
  std::ifstream cgroups("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(cgroups, id, ':') &&
                                          std::getline(cgroups, controllers, ':') &&
                                          std::getline(cgroups, path);) {
    if (controllers.empty()) available = std::min(available, room_along(path, cgroup_v2));
    if (controllers.find("memory") != std::string::npos)
      available = std::min(available, room_along(path, cgroup_v1));
  }
  return available;
}

Count available_host_memory() {
  const std::optional<Count> kibibytes = read_figure("/proc/meminfo", "MemAvailable:");
  return std::min(kibibytes ? *kibibytes * KiB : no_memory_limit, room_in_cgroups());
}

}  // namespace spectrad
