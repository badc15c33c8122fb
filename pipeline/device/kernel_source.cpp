#include "pipeline/device/kernel_source.hpp"

#include <fmt/core.h>

#include <sstream>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/pass_graph.hpp"

namespace spectrad {
namespace {

constexpr std::string_view prelude =
#include "kernel_prelude.text"
    ;

// What compilers take for the name of the user's file. GCC and Clang follow it with ":LINE", and
// NVRTC with "(LINE)".
constexpr std::string_view marker = "users_kernel";

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    const std::size_t first = line.find_first_not_of(" \t\r");
    lines.push_back(first == std::string::npos
                        ? ""
                        : line.substr(first, line.find_last_not_of(" \t\r") + 1 - first));
  }
  return lines;
}

bool is_expression(std::string code) {
  for (std::size_t at = 0;
       (at = std::min(code.find("//"), code.find("/*"))) != std::string::npos;) {
    const std::string_view closing = code[at + 1] == '/' ? "\n" : "*/";
    const std::size_t end = code.find(closing, at + 2);
    code.replace(at, end == std::string::npos ? end : end + closing.size() - at, " ");
  }
  return code.find("return") == std::string::npos &&
         code.find(';') >= code.find_last_not_of(" \t\r\n");
}

void erase_all(std::string& text, std::string_view unwanted) {
  for (std::size_t at = 0; (at = text.find(unwanted, at)) != std::string::npos;) {
    text.erase(at, unwanted.size());
  }
}

}  // namespace

KernelSource::KernelSource(const Pass& pass, Precision precision) : kernel(pass.kernel.value()) {
  text = fmt::format(
      "using Real = {};\nconstexpr int rank = {};\n#define SPECTRAD_INPUT {}\n"
      "#define SPECTRAD_OUTPUT {}\n{}\n"
      "SPECTRAD_CODE Output user_code(SPECTRAD_INPUT x, long long i, long long n, PerAxis position,"
      " PerAxis shape, long long channel, long long frame, long long sample,"
      " const double* spectrad_parameters) {{\n"
      "const ComplexOf<float> I(0, 1);\n{{\n",
      precision == Precision::single ? "float" : "double", pass.sweep.rank,
      pass.sweep.complex_output ? "Complex" : "Real",
      kernel.complex_output ? "Complex" : "RealUnlessOutputIsComplex", prelude);
  if (kernel.nans_are_missing) {
    text += fmt::format("if (isnan(x)) return {};\n",
                        kernel.complex_output ? "Complex(abs(x), abs(x))" : "abs(x)");
  }
  for (std::size_t index = 0; index < kernel.parameter_names.size(); ++index) {
    text += fmt::format("#line 1 \"{}\"\nconst double {} = spectrad_parameters[{}];\n", marker,
                        kernel.parameter_names[index], index);
  }
  const std::string& body = kernel.body;
  text += fmt::format("#line 1 \"{}\"\n{{ {}{}\n; }} }} }} }}\n", marker,
                      is_expression(body) ? "return " : "", body);
}

void KernelSource::refuse(const std::string& log) const {
  const std::vector<std::string> code = lines_of(kernel.body);
  std::string complaint;
  Count line = 0;
  for (const std::string& said : lines_of(log)) {
    // An error within one of the prelude's templates names the user's line before or after it.
    const std::size_t error = said.find("error");
    const std::size_t place = said.find(marker);
    if (place != std::string::npos && (error != std::string::npos || line == 0)) {
      line =
          std::strtol(said.c_str() + std::min(said.size(), place + marker.size() + 1), nullptr, 10);
    }
    if (error == std::string::npos) continue;
    complaint = said.substr(std::min(said.size(), said.find(": ", error) + 2));
    break;
  }
  if (complaint.empty()) complaint = log;
  if (complaint.find("RealUnlessOutputIsComplex") != std::string::npos &&
      complaint.find("ComplexOf") != std::string::npos) {
    complaint = "it gives a complex value, which needs kernel: {..., output: complex}";
  }
  erase_all(complaint, "spectrad_kernel::");
  if (kernel.body.find('^') != std::string::npos || kernel.body.find("x**") != std::string::npos) {
    complaint += " (a power is written pow(x, 2))";
  }
  line = std::clamp<Count>(line, 1, std::ssize(code));
  throw Refusal(fmt::format("has a kernel that does not compile: {}{}: {}, in {}", kernel.file,
                            kernel.line > 0 ? fmt::format(":{}", kernel.line + line - 1) : "",
                            printable(complaint.substr(0, 250)), in_quotes(code.at(line - 1))));
}

std::vector<KernelSource> kernels_of(const RingPlan& plan) {
  std::vector<KernelSource> sources;
  PassGraph(plan).for_each_pass([&sources](const Pass& pass, const ProductPlan& product) {
    if (pass.kernel) sources.emplace_back(pass, product.precision);
  });
  return sources;
}

}  // namespace spectrad
