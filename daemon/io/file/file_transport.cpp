// Files as a transport: recordings are played, and results are written. daemon/formats knows what
// is in them.
#include "daemon/io/file/file_source.hpp"
#include "daemon/io/file/file_target.hpp"

namespace spectrad {

Kinds file_transport() {
  return {.inputs = {file_input_kind()}, .outputs = {file_output_kind()}};
}

}  // namespace spectrad
