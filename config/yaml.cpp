#include "config/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count longest_file = 1 * MiB;
constexpr int most_depth = 16;

// Aliases can make a small file stand for a huge tree, so these count what it expands to.
constexpr Count most_values = 200'000;
constexpr Count most_expanded_bytes = 32 * MiB;

// Characters that look harmless and YAML does not take, which the parser's own words never name.
std::string hidden_cause(const std::string& text) {
  if (text.find('\0') != std::string::npos)
    return "; it is not text. For a recording, `spectrad init` writes a configuration";
  if (text.find("\u00a0") != std::string::npos)
    return "; it has a no-break space, which is not a space to YAML";
  if (text.find('\t') != std::string::npos)
    return "; it has a tab, and YAML is indented with spaces";
  if (std::ranges::count(text, '\r') > std::ranges::count(text, '\n'))
    return "; it has lines that end in CR alone";
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::string before = line.substr(0, line.find("{time}"));
    if (before != line && before.find_first_of("[{") != std::string::npos &&
        before.find_first_of("\"'") == std::string::npos)
      return "; within [ ] or { }, a name with {time} needs quotes";
  }
  return "";
}

class Reader {
 public:
  Reader(std::string origin, bool with_lines)
      : origin_(std::move(origin)), with_lines_(with_lines) {}

  Setting read(const std::string& text, const std::string& key) {
    try {
      std::vector<YAML::Node> documents = YAML::LoadAll(text);
      std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
      if (documents.empty()) return {origin_, key};
      if (documents.size() > 1) {
        refuse(documents[1].Mark(),
               "a second YAML document begins here, and only one is read" + hidden_cause(text));
      }
      return convert(documents.front(), key, documents.front().Mark(), 0);
    } catch (const YAML::DeepRecursion& error) {
      refuse_depth(error.mark);
    } catch (const YAML::Exception& error) {
      std::string cause = hidden_cause(text);
      if (cause.empty() && error.msg == YAML::ErrorMsg::END_OF_MAP)
        cause = "; keys of one map have to be indented alike";
      refuse(error.mark, "this is not valid YAML: " + printable(error.msg) + cause);
    }
  }

 private:
  std::string place(const YAML::Mark& mark) const {
    return with_lines_ && !mark.is_null() ? fmt::format("{}:{}", origin_, mark.line + 1) : origin_;
  }

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& message) const {
    throw Refusal(place(mark) + ": " + message);
  }

  [[noreturn]] void refuse_depth(const YAML::Mark& mark) const {
    refuse(mark, fmt::format("nested deeper than the limit of {} levels", most_depth));
  }

  Setting convert(const YAML::Node& node, const std::string& key, const YAML::Mark& mark,
                  int depth) {
    Setting setting{place(mark), key, Setting::Kind::empty, node.Scalar()};
    expanded_bytes_ += std::ssize(setting.place) + std::ssize(key) + std::ssize(setting.text);
    if (depth > most_depth) refuse_depth(mark);
    if (++values_ > most_values || expanded_bytes_ > most_expanded_bytes) {
      refuse(mark, fmt::format("past the limit of {} values or {}, with aliases written out",
                               most_values, format_bytes(most_expanded_bytes)));
    }
    if (node.IsScalar()) setting.kind = Setting::Kind::text;
    if (node.IsSequence()) {
      setting.kind = Setting::Kind::list;
      for (const YAML::Node& item : node) {
        setting.children.push_back(convert(item, key, item.Mark(), depth + 1));
      }
    }
    if (node.IsMap()) {
      setting.kind = Setting::Kind::map;
      std::set<std::string> seen;
      for (const auto& entry : node) {
        const YAML::Mark at = entry.first.Mark();
        if (!entry.first.IsScalar())
          refuse(at, "a key must be a plain word; quote text that has { or [");
        const std::string& name = entry.first.Scalar();
        if (entry.second.IsNull() && !setting.children.empty() &&
            std::isdigit(static_cast<unsigned char>(name[0])) != 0) {
          refuse(at, fmt::format("the number after {} has a comma; write a decimal point, and no "
                                 "separator between thousands",
                                 in_quotes(setting.children.back().key)));
        }
        if (!seen.insert(name).second) refuse(at, "the key " + in_quotes(name) + " is given twice");
        setting.children.push_back(convert(entry.second, name, at, depth + 1));
      }
    }
    return setting;
  }

  std::string origin_;
  bool with_lines_;
  Count values_ = 0;
  Count expanded_bytes_ = 0;
};

void emit(const Setting& setting, YAML::Emitter& emitter) {
  const bool is_map = setting.kind == Setting::Kind::map;
  if (!is_map && setting.kind != Setting::Kind::list) {
    emitter << setting.text;
    return;
  }
  emitter << YAML::Flow << (is_map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Setting& child : setting.children) {
    if (is_map) emitter << YAML::Key << child.key << YAML::Value;
    emit(child, emitter);
  }
  emitter << (is_map ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

std::string to_yaml(const Setting& setting) {
  YAML::Emitter emitter;
  emit(setting, emitter);
  return emitter.c_str();
}

Setting read_yaml_file(const std::filesystem::path& path) {
  const std::string name = printable(path.string());
  std::ifstream file(path, std::ios::binary);
  std::string text(longest_file + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw Refusal(fmt::format("{}: cannot read it: {}", name, std::strerror(errno)));
  }
  if (file.gcount() > longest_file) {
    throw Refusal(fmt::format("{}: larger than the limit of {} for a configuration", name,
                              format_bytes(longest_file)));
  }
  text.resize(file.gcount());
  return Reader(name, true).read(text, "the configuration");
}

Setting read_yaml_text(const std::string& text, const std::string& place, const std::string& key) {
  return Reader(place, false).read(text, key);
}

}  // namespace spectrad
