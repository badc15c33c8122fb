// The settings of the input `generator`.
#pragma once

#include "config/transport.hpp"
#include "daemon/io/generator/generator.hpp"

namespace spectrad {

struct GeneratorSource final : Comparable<GeneratorSource, InputSource> {
  TestSignal signal;

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override { return "generator raw"; }
  bool operator==(const GeneratorSource&) const = default;
};

}  // namespace spectrad
