// Feeds any bytes to the readers of telescopes' files, packets and polycos. The first byte chooses
// the reader. Each may refuse them, and must do no worse.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "daemon/formats/decoded.hpp"
#include "daemon/formats/filterbank/reading.hpp"
#include "daemon/io/spead/heaps.hpp"
#include "pipeline/stages/fold/polyco.hpp"

namespace spectrad {

FileFormat guppi_format();
FileFormat mark5b_format();
FileFormat pcap_format();
FileFormat spead_format();
FileFormat vdif_format();
FileFormat vita49_format();

namespace {

void read_file(const FileKind& kind, std::span<const std::byte> bytes, bool flags_missing) try {
  static const int file = ::memfd_create("fuzzed", 0);
  if (::ftruncate(file, 0) != 0 || ::pwrite(file, bytes.data(), bytes.size(), 0) < 0) std::abort();
  const FileOptions options{.channels = 8,
                            .flags_missing = flags_missing,
                            .sample_rate = 320000,
                            .date = Timestamp{1'700'000'000}};
  const SampleFile opened = kind.open(StoredFile("/proc/self/fd/" + std::to_string(file)), options);
  std::vector<std::byte> room(64 * KiB);
  for (const std::shared_ptr<Recording>& segment : opened.segments) {
    Count read = 0;
    while (const std::optional<Count> more = segment->read(room)) read += *more;
    if (read != segment->size()) std::abort();
    segment->missing();
  }
} catch (const Refusal&) {
} catch (const DecodingError&) {
}

// Each datagram has its length in the byte before it.
void read_heaps(std::span<const std::byte> bytes, bool is_channelised) {
  const InputSignal signal{{{Scalar::i8, true}, 4, 1, is_channelised ? 3 : 1}};
  const std::unique_ptr<SetFormat> format = spead::read_heaps(
      {.is_channelised = is_channelised, .samples = 2, .polarisations = is_channelised ? 2 : 1},
      signal);
  const SetShape shape = format->shape();
  SetAssembler sets(shape, 64, 4096);
  while (!bytes.empty()) {
    const std::size_t length = std::min(std::to_integer<std::size_t>(bytes[0]), bytes.size() - 1);
    const Placing placing = format->place(bytes.subspan(1, length));
    bytes = bytes.subspan(1 + length);
    const auto* fragment = std::get_if<Fragment>(&placing);
    if (fragment == nullptr) continue;
    const Count end = fragment->offset % shape.source_bytes + std::ssize(fragment->payload);
    if (fragment->offset < 0 || fragment->offset >= shape.bytes() || end > shape.source_bytes)
      std::abort();
    sets.add(*fragment, {});
  }
  Count last = -1;
  while (const std::optional<PacketSet> set = sets.take(never)) {
    if (set->position <= std::exchange(last, set->position) || set->bytes > shape.bytes() ||
        set->lacking_sources(shape).empty() != (set->bytes == shape.bytes())) {
      std::abort();
    }
  }
}

void read_polyco(std::span<const std::byte> bytes) try {
  stages::PhaseFolding folding;
  stages::read_polyco({}, {.text = {reinterpret_cast<const char*>(bytes.data()), bytes.size()}},
                      folding);
} catch (const Refusal&) {
}

}  // namespace
}  // namespace spectrad

extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, std::size_t size) {
  using namespace spectrad;
  if (size < 2) return 0;
  static const std::array kinds{vdif_format().inputs.front(),  mark5b_format().inputs.front(),
                                guppi_format().inputs.front(), sigproc_kind(),
                                pcap_format().inputs.front(),  spead_format().inputs.front(),
                                vita49_format().inputs.front()};
  const std::span bytes(data + 1, size - 1);
  const auto choice = std::to_integer<std::size_t>(data[0]) / 2 % (kinds.size() + 2);
  const bool variant = std::to_integer<int>(data[0]) % 2 == 1;
  if (choice < kinds.size()) read_file(kinds.at(choice), bytes, variant);
  if (choice == kinds.size()) read_heaps(bytes, variant);
  if (choice > kinds.size()) read_polyco(bytes);
  return 0;
}
