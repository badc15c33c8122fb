#include "daemon/output/output.hpp"

#include "daemon/output/file_output.hpp"
#include "daemon/output/listen_output.hpp"

namespace spectrad {

std::unique_ptr<Output> make_output(const OutputConfig& config, const Description& description,
                                    IoThreads& threads) {
  return std::visit(
      Overloaded{[&](const ListenTarget& listen) {
                   return listen_for_readers(listen, description, threads.next());
                 },
                 [&](const FileTarget& file) { return write_to_file(file, description); }},
      config.target);
}

}  // namespace spectrad
