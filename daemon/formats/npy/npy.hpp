// NumPy's array file, which is both read and written.
#pragma once

#include "daemon/formats/output_format.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

struct NpyHeader {
  explicit NpyHeader(const StoredFile& file);  // Throws Refusal.

  std::string type;  // Such as "f4". Empty for records.
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<Count> shape;
  Count bytes = 0;  // Of the header.
};

OutputFormat npy_output();

}  // namespace spectrad
