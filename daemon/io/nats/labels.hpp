// The JSON that spectrad keeps in a broker: a pool's terms, and the labels of pieces and results.
// docs/reference/pool-messages.md describes them. What cannot be read gives none.
#pragma once

#include "daemon/engine/piece.hpp"
#include "pipeline/graph/pieces.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad::nats {

// What a pool tells those who feed it, in the description of its queue.
struct Terms {
  std::string series;
  SampleLayout layout;
  double sample_rate = 1;
  double center_frequency = 0;
  Cutting cutting;
  std::string products;

  bool operator==(const Terms&) const = default;
};

// What a feeder knows of its samples. Where it knows nothing, the pool's terms hold.
struct Claimed {
  std::optional<double> sample_rate;
  std::optional<double> center_frequency;

  bool agrees_with(const Terms& terms) const {
    return sample_rate.value_or(terms.sample_rate) == terms.sample_rate &&
           center_frequency.value_or(terms.center_frequency) == terms.center_frequency;
  }
};

struct PieceLabel {
  std::string source;
  Count number = 0;  // Among those of its source.
  Count parts = 1;   // The last is in the queue, and those before it lie beside that.
  SampleLayout layout;
  Claimed claimed;
  SampleIndex segment = 0;   // Its first sample,
  Dating dating;             // and that one's time.
  Range samples;             // Counted from there.
  std::optional<Count> own;  // None if it ends the segment.
  Count stray_bytes = 0;
  std::optional<Gap> gap;

  std::string id() const { return source + "-" + std::to_string(number); }
};

struct ResultLabel {
  Place place;
  Count offset = 0;  // Of the bytes that this message has,
  Count bytes = 0;   // among so many.
};

std::string to_text(const Terms& terms);
std::string to_text(const PieceLabel& label);
std::string to_text(const ResultLabel& label);

std::optional<Terms> read_terms(const std::string& text);
std::optional<PieceLabel> read_piece_label(const std::string& text);
std::optional<ResultLabel> read_result_label(const std::string& text);

}  // namespace spectrad::nats
