// What the stages of a product have to say to the user.
#pragma once

#include <string>
#include <vector>

namespace spectrad {

struct Remarks {
  std::vector<std::string> warnings;                       // Of what is allowed, but seldom meant.
  std::vector<std::pair<std::string, std::string>> facts;  // For `check`: a label and a text.
  std::string how_to_read_less;  // If a frame reads more than its size: what makes it read less.
  bool needs_utc = false;        // A stage counts from a date, so the samples need their time.
  bool prefers_double = false;   // The product gets that precision, unless the user has named one.
};

}  // namespace spectrad
