// `kernel`: the user's own code for each value. Each device compiles it when a worker starts.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {
namespace {

const Words given_names{"x", "i", "n", "position", "shape", "channel", "frame", "sample"};

UserKernel kernel_from_text(const Setting& setting, const std::filesystem::path& folder) {
  if (setting.kind != Setting::Kind::text) setting.expected("an expression such as \"x * 2 + 1\"");
  if (std::error_code unusable; setting.text.find('.') != std::string::npos &&
                                std::filesystem::is_regular_file(folder / setting.text, unusable)) {
    setting.refuse(fmt::format("for the code in a file, write kernel: {{file: {}}}", setting.text));
  }
  const std::size_t colon = setting.place.rfind(':');
  if (colon == std::string::npos) return {setting.text, setting.place};
  // Text of several lines begins below its key.
  const Count below = setting.text.find('\n') != std::string::npos ? 1 : 0;
  return {setting.text, setting.place.substr(0, colon),
          std::stoll(setting.place.substr(colon + 1)) + below};
}

void read_parameters(const Setting& map, UserKernel& kernel) {
  if (map.kind != Setting::Kind::map || map.children.size() > limits::kernel_parameters) {
    map.expected(fmt::format("a map of up to {} names to numbers, such as {{gain: 2}}",
                             limits::kernel_parameters));
  }
  for (const Setting& parameter : map.children) {
    const std::string& name = parameter.key;
    const auto fits = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    };
    if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
        !std::ranges::all_of(name, fits)) {
      parameter.refuse(
          fmt::format("a parameter's name is a letter and then letters, digits and _, not {}",
                      in_quotes(name)));
    }
    if (std::ranges::count(given_names, name) > 0) {
      parameter.refuse(fmt::format("every kernel already has {}; give the parameter another name",
                                   in_quotes(name)));
    }
    kernel.parameter_names.push_back(name);
    kernel.parameter_values.push_back(as_number(parameter));
  }
}

class KernelStage final : public Stage {
 public:
  explicit KernelStage(const StageOptions& options) {
    const Setting& source = options.one_of({"code", "file"});
    code_ = source.key == "file"
                ? UserKernel{options.file("file").text, options.file("file").path, 1}
                : kernel_from_text(source, options.folder);
    const std::string& body = code_.body;
    if (std::ssize(body) > limits::kernel_bytes)
      source.refuse(
          fmt::format("a kernel can have at most {}", format_bytes(limits::kernel_bytes)));
    if (body.find_first_not_of(" \t\r\n") == std::string::npos)
      source.refuse("the kernel is empty");
    if (body.find('\0') != std::string::npos) source.refuse("the kernel is not UTF-8 text");
    if (const Setting* parameters = options.find("params")) read_parameters(*parameters, code_);
    if (options.find("output") != nullptr) output_ = static_cast<Output>(options.choice("output"));
    unit_ = options.read("unit", as_text);
  }

  void lower(Lowering& chain) const override {
    Signal& signal = chain.signal();
    const bool was_complex = signal.complex;
    UserKernel code = code_;
    code.complex_output = output_ ? output_ == Output::complex : was_complex;
    chain.add(std::move(code));
    if ((was_complex && !signal.complex) || output_ == Output::magnitude ||
        output_ == Output::power) {
      signal.lose_phase();
    }
    if (output_ == Output::power && signal.quantity != Quantity::power)
      signal.unit = bracketed(signal.unit) + "^2";
    if (output_ == Output::power) signal.quantity = Quantity::power;
    if (output_ == Output::magnitude) signal.quantity = Quantity::magnitude;
    if (output_ == Output::complex) signal.quantity = Quantity::amplitude;
    signal.unit = unit_.value_or(signal.unit);
    signal.may_be_negative = false;

    // Parameters are doubles, but they are rounded wherever they meet a Complex or a Real variable.
    for (std::size_t index = 0; index < code_.parameter_names.size(); ++index) {
      chain.check_constant(std::abs(code_.parameter_values[index]),
                           "the kernel's parameter " + code_.parameter_names[index],
                           "a value nearer to 1");
    }
  }

 private:
  enum class Output { real, complex, magnitude, power };

  UserKernel code_;
  std::optional<Output> output_;  // By default these two are as its input's.
  std::optional<std::string> unit_;
};

}  // namespace

void add_kernel(StageKinds& kinds) {
  const ValueType numbers{
      "a map of names to numbers",
      R"({"type":"object","additionalProperties":{"type":["number","string"]}})"};
  kinds.push_back(
      {"kernel",
       "Runs your own code on each value.",
       {{"code", value_type::text(), "", "An expression or a function's body, in C++."},
        {"file", value_type::text_file(), "", "A file that holds the code, in place of code."},
        {.name = "params",
         .type = numbers,
         .help = "Numbers that the code can use by their names.",
         .is_live = true},
        {"output", value_type::choice({"real", "complex", "magnitude", "power"}), "",
         "What the code gives; by default the same kind of value as it is given."},
        {"unit", value_type::text(), "", "The unit of what it gives; by default its input's."}},
       maker_of<KernelStage>()});
}

}  // namespace spectrad::stages
