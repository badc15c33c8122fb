#include "daemon/formats/sigmf/sigmf_json.hpp"

#include <fmt/core.h>

#include <cmath>

#include "pipeline/base/text.hpp"

namespace spectrad::sigmf {
namespace {

constexpr Count longest_description = 256 * MiB;
constexpr std::size_t deepest_description = 64;

// Builds the document without its annotations, which can be many and say nothing of how to read
// the samples. The library's own filter takes quadratic time on a long list of objects.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(Json& document) : next_(&document) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return enter(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return enter(Json::array()); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    Json* object = open_.back();
    if (object == nullptr) return true;
    if (object->contains(name))
      throw Refusal(fmt::format("its description has {} twice", in_quotes(name)));
    next_ = open_.size() == 1 && name == "annotations" ? nullptr : &(*object)[name];
    return true;
  }

  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();
    throw Refusal("its description is not JSON in UTF-8:" +
                  printable(what.substr(what.find(']') + 1, 200)));
  }

 private:
  bool add(Json value) {
    if (!open_.empty() && open_.back() != nullptr && open_.back()->is_array())
      next_ = &open_.back()->emplace_back();
    if (next_ != nullptr) *next_ = std::move(value);
    return true;
  }

  bool enter(Json empty) {
    if (open_.size() > deepest_description)
      throw Refusal(
          fmt::format("its description is nested past the limit of {}", deepest_description));
    add(std::move(empty));
    open_.push_back(next_);
    return true;
  }

  bool leave() {
    open_.pop_back();
    return true;
  }

  std::vector<Json*> open_;  // The objects and lists that have begun. Null for those left out.
  Json* next_;               // Where the next value of an object goes. Null to leave it out.
};

}  // namespace

Json parse(const StoredFile& file) {
  if (file.size() > longest_description)
    throw Refusal("its description is past the limit of " + format_bytes(longest_description));
  Json document;
  Builder builder(document);
  Json::sax_parse(file.text({0, file.size()}), &builder);
  return document;
}

const Json* find(const Json& object, const std::string& key) {
  if (!object.is_object())
    throw Refusal(
        fmt::format("its description has {} where {} should be", in_quotes(object.dump()), key));
  const auto letters = [](const std::string& text) {
    std::string plain = lower_case(text);
    std::erase_if(plain, [](char letter) { return letter < 'a' || letter > 'z'; });
    return plain.starts_with("core") ? plain.substr(4) : plain;
  };
  if (object.contains(key)) return &object[key];
  for (const auto& entry : object.items()) {
    if (letters(entry.key()) == letters(key))
      throw Refusal(fmt::format("its description has {}, which SigMF spells \"{}\"",
                                in_quotes(entry.key()), key));
  }
  return nullptr;
}

std::optional<double> number(const Json& object, const std::string& key) {
  const Json* value = find(object, key);
  if (value != nullptr && !value->is_number())
    throw Refusal(fmt::format("its {} must be a number, not {}", key,
                              printable(value->dump().substr(0, 60))));
  return value != nullptr ? std::optional(value->get<double>()) : std::nullopt;
}

std::optional<Count> whole(const Json& object, const std::string& key) {
  const std::optional<double> value = number(object, key);
  if (value && (*value < 0 || *value != std::floor(*value) || *value > 0x1p62))
    throw Refusal(fmt::format("its {} must be a whole number, not {}", key, *value));
  return value ? std::optional(object[key].get<Count>()) : std::nullopt;
}

std::string text(const Json& object, const std::string& key) {
  const Json* value = find(object, key);
  return value == nullptr ? "" : value->is_string() ? value->get<std::string>() : value->dump();
}

}  // namespace spectrad::sigmf
