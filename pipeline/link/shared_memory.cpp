#include "pipeline/link/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

namespace spectrad {
namespace {

std::byte* map(void* address, Count bytes, int protection, int flags, int file) {
  void* mapped = ::mmap(address, bytes, protection, flags, file, 0);
  if (mapped == MAP_FAILED) throw_errno("map shared memory");
  return static_cast<std::byte*>(mapped);
}

Count size_of(const Descriptor& file) {
  struct stat status {};
  check_call(::fstat(file.get(), &status), "measure shared memory");
  return status.st_size;
}

std::mutex listed_mutex;
std::map<const std::byte*, std::weak_ptr<const SharedMemory>, std::greater<>> listed;

}  // namespace

std::shared_ptr<SharedMemory> SharedMemory::create_listed(const std::string& name, Count bytes) {
  std::shared_ptr<SharedMemory> memory(new SharedMemory(create(name, bytes)),
                                       [](SharedMemory* gone) {
                                         const std::scoped_lock lock(listed_mutex);
                                         listed.erase(gone->data());
                                         delete gone;
                                       });
  const std::scoped_lock lock(listed_mutex);
  listed[memory->data()] = memory;
  return memory;
}

std::shared_ptr<const SharedMemory> SharedMemory::holding(const std::byte* address) {
  std::unique_lock lock(listed_mutex);
  const auto found = listed.lower_bound(address);
  std::shared_ptr memory = found != listed.end() ? found->second.lock() : nullptr;
  lock.unlock();
  return memory && address < memory->data() + memory->size() ? memory : nullptr;
}

// The mode keeps another user from opening it again for writing, in the same way.
Descriptor SharedMemory::for_reading() const {
  check_call(::fchmod(file_.get(), S_IRUSR), "protect shared memory");
  const std::string path = "/proc/self/fd/" + std::to_string(file_.get());
  return Descriptor(check_call(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "share memory"));
}

SharedMemory SharedMemory::create(const std::string& name, Count bytes, Mapping mapping) {
  Descriptor file = memory_file(name.c_str());
  check_call(::ftruncate(file.get(), bytes), "size shared memory");
  // Whoever else is given it could otherwise take pages from under the rest.
  check_call(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
             "seal shared memory");
  return SharedMemory(std::move(file), mapping);
}

SharedMemory::SharedMemory(Descriptor file, Mapping mapping)
    : file_(std::move(file)), size_(size_of(file_)), data_(nullptr, Unmap{0}) {
  const Count extent = mapping == Mapping::mirrored ? 2 * size_ : size_;
  data_ = {map(nullptr, extent, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1), Unmap{extent}};
  for (Count offset = 0; offset < extent; offset += size_) {
    map(data() + offset, size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_.get());
  }
}

void SharedMemory::take_pages(const std::function<void(Count)>& progress) const {
  constexpr Count step = 64 * MiB;
  for (Count offset = 0; offset < size_; offset += step) {
    const Count bytes = std::min(step, size_ - offset);
    check_call(TEMP_FAILURE_RETRY(::fallocate(file_.get(), 0, offset, bytes)),
               "allocate shared memory");
    // Only saves page faults on the first lap, so a kernel that lacks it loses nothing else.
    ::madvise(data() + offset, bytes, MADV_POPULATE_WRITE);
    if (progress) progress(offset + bytes);
  }
}

void SharedMemory::Unmap::operator()(std::byte* data) const {
  ::munmap(data, bytes);
}

}  // namespace spectrad
