#include "pipeline/graph/range_faults.hpp"

#include "pipeline/base/text.hpp"

namespace spectrad {

RangeFaults& RangeFaults::operator+=(const RangeFaults& more) {
  overflows += more.overflows;
  underflows += more.underflows;
  negatives += more.negatives;
  clipped += more.clipped;
  unmodelled += more.unmodelled;
  return *this;
}

std::array<std::pair<std::string_view, Count>, 5> RangeFaults::by_cause() const {
  return {{{"overflow", overflows},
           {"underflow", underflows},
           {"negative", negatives},
           {"clipped", clipped},
           {"unmodelled", unmodelled}}};
}

std::vector<std::string> RangeFaults::warnings(const RangeFaults& earlier,
                                               const std::string& more_advice) const {
  std::vector<std::string> lines;
  const auto add = [&lines](Count values, const std::string& text) {
    if (values > 0) lines.push_back(plural(values, "value") + text);
  };
  // Values that no model covers are NaN too, and have a warning of their own.
  add(unmodelled > earlier.unmodelled ? 0 : overflows - earlier.overflows,
      " overflowed, or became NaN in a kernel; use a smaller scale" + more_advice);
  add(underflows - earlier.underflows,
      " underflowed, and may read 0 or -300 dB; use a larger scale or a smaller reference for db" +
          more_advice);
  add(negatives - earlier.negatives,
      " given to db read -300 for being negative; subtract less, or leave db out");
  add(unmodelled - earlier.unmodelled, std::string(" became NaN, ") + why_unmodelled);
  return lines;
}

}  // namespace spectrad
