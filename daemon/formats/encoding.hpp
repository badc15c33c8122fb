// What the bytes of one output file are: a head, and then a row for each result.
#pragma once

#include <functional>

#include "daemon/engine/delivery.hpp"
#include "daemon/formats/file_kind.hpp"

namespace spectrad {

class Encoding {
 public:
  using Write = std::function<void(std::span<const std::byte>)>;

  virtual ~Encoding() = default;

  // Always of one length, unless it is redrawn.
  virtual std::string head(Count rows) const = 0;

  // If `write` throws, other results may be given for the same rows.
  virtual void encode(const Results& results, Count first_row, const Write& write) = 0;

  virtual Count most_row_bytes() const = 0;
  virtual bool has_rows() const { return true; }
  virtual bool spans_segments() const { return true; }

  // The rows are the payload as it is, so `encode` may be given any part of a result.
  virtual bool is_verbatim() const { return false; }

  // The head is the whole file, and too costly to make for every row.
  virtual bool is_redrawn() const { return false; }
};

// The description must be one that the kind can hold.
std::unique_ptr<Encoding> make_encoding(FileKind kind, const Description& description);

std::unique_ptr<Encoding> encode_npy(const Description& description);
std::unique_ptr<Encoding> encode_filterbank(const Description& description);
std::unique_ptr<Encoding> encode_rtl_power(const Description& description);
std::unique_ptr<Encoding> encode_picture(const Description& description);

}  // namespace spectrad
