// Packs a product's deliveries into batches for a broker. A batch is the description and then some
// messages of the wire format, so a reader can begin with any.
#pragma once

#include <deque>

#include "daemon/engine/piece.hpp"
#include "daemon/io/backlog.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

struct ResultBatch {
  Place place;
  std::string body;
  std::shared_ptr<Piece> piece;     // That it answers for.
  std::vector<PacketPointer> held;  // While the stream is to wait for it.
};

// For one thread at a time.
class Packer {
 public:
  virtual ~Packer() = default;

  // Returns the samples that are lost for lack of room.
  virtual Count add(const DeliveryPointer& delivery, bool waits) = 0;
  virtual void switch_to(const Description& description, SampleIndex first_sample) = 0;
  virtual bool has_batch() const = 0;
  virtual ResultBatch take() = 0;
  virtual void let_go() {}  // Copies the results that the stream is waiting for.
};

// Whatever has come since the last batch.
std::unique_ptr<Packer> pack_as_they_come(const Description& description,
                                          const std::string& series);

// A batch for each piece, laid out alike by whichever daemon computes it.
std::unique_ptr<Packer> pack_by_piece(const Description& description);

}  // namespace spectrad
