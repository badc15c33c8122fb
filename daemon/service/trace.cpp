#include "daemon/service/trace.hpp"

#include <fcntl.h>

#include <array>
#include <cstring>
#include <utility>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr std::array rows{"upload", "compute", "download"};

// Each write ends with this, and the next begins over it, so the file is always whole.
constexpr std::string_view closing = "\n]}\n";

std::size_t row_id(std::size_t device, std::size_t thread, std::size_t row) {
  return (device * limits::cpu_threads + thread) * rows.size() + row + 1;
}

// Of devices, streams and rows. None can have a character that JSON would need escaped.
std::string naming(const char* what, std::size_t device, std::size_t id, const std::string& name) {
  return fmt::format(R"({{"name":"{}","ph":"M","pid":{},"tid":{},"args":{{"name":"{}"}}}})", what,
                     device + 1, id, name);
}

}  // namespace

Trace::Trace(const std::filesystem::path& path, const Hardware& hardware)
    : name_(printable(path.string())) {
  // Someone who takes the flag for a switch would otherwise lose the recording that follows it.
  if (lower_case(path.extension().string()) != ".json") {
    throw Refusal("--trace takes the name of a file to write, ending in .json, not " + name_);
  }
  file_ =
      Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
  std::string head = R"({"displayTimeUnit":"ms","traceEvents":[)";
  for (std::size_t device = 0; device < hardware.devices.size(); ++device) {
    head += (device == 0 ? "\n" : ",\n") +
            naming("process_name", device, 0, hardware.devices[device].name);
    for (Count thread = 0; thread < hardware.devices[device].threads; ++thread) {
      const std::string suffix = thread > 0 ? fmt::format(" {}", thread + 1) : "";
      for (std::size_t row = 0; row < rows.size(); ++row) {
        head += ",\n" +
                naming("thread_name", device, row_id(device, thread, row), rows.at(row) + suffix);
      }
    }
  }
  try {
    if (!file_) throw_errno("open it");
    append(head);
  } catch (const std::system_error& error) {
    throw Refusal(fmt::format("cannot write {}: {}", name_, error.code().message()));
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Trace::add(const TaskRecord& record) {
  const std::scoped_lock lock(mutex_);
  if (taking_) records_.push_back(record);
}

void Trace::run(const std::stop_token& stop) {
  std::string problem = "it has reached its limit of " + format_bytes(most_bytes);
  try {
    for (bool last = false; bytes_ < most_bytes;) {
      if (last) return;
      std::unique_lock lock(mutex_);
      tick_.wait_for(lock, stop, std::chrono::milliseconds(200), [] { return false; });
      last = stop.stop_requested();
      const std::vector<TaskRecord> records = std::exchange(records_, {});
      lock.unlock();
      std::string events;
      for (const TaskRecord& record : records) events += events_of(record);
      if (!events.empty()) append(events);
    }
  } catch (const std::system_error& error) {
    problem = error.what();
  }
  log::warning("the trace {} ends here: {}", name_, problem);
  const std::scoped_lock lock(mutex_);
  taking_ = false;
}

std::string Trace::events_of(const TaskRecord& record) const {
  std::string name = "check";
  if (!record.stream_name.empty()) {
    name = record.stream_name;
    if (record.kind == Task::Kind::finish) name += " finish";
    if (record.kind == Task::Kind::slab) name += fmt::format(" round {}", record.slab.round + 1);
  }
  const std::array spans{record.times.upload, record.times.compute, record.times.download};
  std::string events;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (spans.at(row).first == 0) continue;
    const auto microseconds = [](Count nanoseconds) {
      return static_cast<double>(nanoseconds) / 1e3;
    };
    events += fmt::format(
        ",\n"
        R"({{"name":"{}","cat":"{}","ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
        R"("args":{{"task":{},"first_sample":{},"samples":{}}}}})",
        name, rows.at(row), record.device + 1, row_id(record.device, record.times.thread, row),
        microseconds(spans.at(row).first - origin_.time_since_epoch().count()),
        microseconds(spans.at(row).count), record.task, record.samples.first, record.samples.count);
  }
  return events;
}

void Trace::append(const std::string& events) {
  const std::string text = events + std::string(closing);
  write_at(file_, std::as_bytes(std::span(text)), bytes_);
  bytes_ += std::ssize(events);
}

}  // namespace spectrad
