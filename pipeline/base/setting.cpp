#include "pipeline/base/setting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == other[index - 1] ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

void Setting::refuse(std::string_view message) const {
  throw Refusal(fmt::format("{}: {}", place, message));
}

void Setting::expected(std::string_view what) const {
  const std::string found = kind == Kind::text   ? in_quotes(text)
                            : kind == Kind::list ? (children.empty() ? "an empty list" : "a list")
                            : kind == Kind::map  ? "a map"
                                                 : "empty";
  refuse(fmt::format("{} must be {}, not {}", printable(subject()), what, found));
}

std::span<const Setting> Setting::items() const {
  return kind == Kind::list ? std::span(children) : std::span(this, 1);
}

Keys::Keys(const Setting& map, const Words& known) : map_(map) {
  if (map.kind != Setting::Kind::map && map.kind != Setting::Kind::empty) {
    map.expected(fmt::format("a map with keys such as {}", known.front()));
  }
  for (const Setting& child : map.children) {
    if (std::ranges::count(known, child.key) == 0) {
      child.refuse(
          fmt::format("unknown key {}{}", in_quotes(child.key), suggest(child.key, known)));
    }
  }
}

const Setting* Keys::find(std::string_view key) const {
  const auto found = std::ranges::find(map_.children, key, &Setting::key);
  return found != map_.children.end() ? &*found : nullptr;
}

const Setting& Keys::require(std::string_view key) const {
  const Setting* setting = find(key);
  if (setting == nullptr) map_.refuse(fmt::format("{} needs the key \"{}\"", map_.key, key));
  return *setting;
}

const Setting& Keys::one_of(const Words& keys) const {
  const Setting* chosen = nullptr;
  for (const Setting& child : map_.children) {
    if (std::ranges::count(keys, child.key) == 0) continue;
    if (chosen != nullptr) {
      child.refuse(fmt::format(R"("{}" and "{}" cannot stand together)", chosen->key, child.key));
    }
    chosen = &child;
  }
  if (chosen == nullptr) {
    map_.refuse(fmt::format("{} needs one of the keys {}", map_.key, fmt::join(keys, ", ")));
  }
  return *chosen;
}

std::string suggest(std::string_view word, const Words& known) {
  const std::size_t colon = word.find(':');
  if (colon != std::string_view::npos && std::ranges::count(known, word.substr(0, colon)) > 0) {
    return "; YAML needs a space after the colon";
  }
  const std::string lower = lower_case(word.substr(0, 100));
  // "hanning" is fewer edits from "hamming" than from "hann", so a shared start counts as near.
  const auto distance = [&](std::string_view other) {
    const auto edits = static_cast<double>(edit_distance(lower, other));
    const bool same_start = (lower.starts_with(other) && 2 * other.size() >= lower.size()) ||
                            (lower.size() > 2 && other.starts_with(lower));
    return same_start ? std::min(edits, 1.5) : edits;
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  const auto length = static_cast<double>(lower.size());
  if (distance(nearest) <= std::max(2.0, length / 3) && distance(nearest) < length) {
    return fmt::format("; did you mean \"{}\"?", nearest);
  }
  return fmt::format("; known here: {}", fmt::join(known, ", "));
}

}  // namespace spectrad
