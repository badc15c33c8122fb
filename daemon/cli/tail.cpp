// `spectrad tail`: a live spectrum on a terminal, or a line for each result anywhere else.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <condition_variable>
#include <thread>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/spectrum_plot.hpp"
#include "daemon/cli/wire_reader.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {
namespace {

constexpr auto redraw_interval = std::chrono::milliseconds(50);

constexpr Count least_to_plot = 4;  // Fewer values are easier to read as lines.

class Screen {
 public:
  explicit Screen(std::vector<std::string> footer) : footer_(std::move(footer)) {}

  void show(std::string title, PlottedSpectrum spectrum) {
    title_ = std::move(title);
    spectrum_ = std::move(spectrum);
    redraw();
  }

  void show(std::string notice) {
    notice_ = std::move(notice);
    redraw();
  }

 private:
  void redraw() {
    winsize size{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size = {24, 80};
    std::vector<std::string> lines{title_.substr(0, size.ws_col)};
    if (spectrum_) {
      lines.push_back(spectrum_->describe_peak());
      for (std::string& line :
           plot_.draw(*spectrum_, size.ws_col - 1,
                      size.ws_row - 5 - static_cast<int>(std::max<std::size_t>(1, footer_.size()))))
        lines.push_back(std::move(line));
    }
    for (const std::size_t line : {0, 1})
      lines.push_back(notice_.substr(std::min(notice_.size(), line * size.ws_col), size.ws_col));
    for (const std::string& line : footer_) lines.push_back(line.substr(0, size.ws_col));
    // Home, and no wrapping while it draws: a narrow terminal would scroll.
    std::string text = "\x1b[H\x1b[?7l";
    for (const std::string& line : lines) text += line + "\x1b[K\n";
    fmt::print("{}\x1b[J\x1b[?7h", text);
  }

  std::vector<std::string> footer_;
  std::string title_;
  std::string notice_;
  std::optional<PlottedSpectrum> spectrum_;
  SpectrumPlot plot_;
};

// Some axes do not hold like values: the two parts of a complex integer, a search's measures, and
// the frequency and the level of each of `peaks`.
PlottedSpectrum plotted(Description description, Count channel, std::vector<double> values) {
  std::vector<Axis>& axes = description.axes;
  if (!axes.empty() && axes.back().name == "part") {
    for (std::size_t index = 0; index < values.size() / 2; ++index)
      values[index] = std::hypot(values[2 * index], values[2 * index + 1]);
    values.resize(values.size() / 2);
    axes.pop_back();
  }
  if (axes.size() > 1 && axes.back().name == "measure") {
    std::vector<double> frequencies;
    for (std::size_t index = 0; index < values.size() / 2; ++index) {
      frequencies.push_back(values[2 * index]);
      values[index] = values[2 * index + 1];
    }
    values.resize(frequencies.size());
    axes = {Axis::uneven("peak", "Hz", std::move(frequencies))};
    description.channel_axes.clear();  // Those frequencies are whole already.
  }
  if (axes.size() > 1 && axes.front().name == "measure")
    values.resize(values.size() / axes.front().size);
  return {description, channel, values};
}

// The thread prints a hint after five seconds, unless it is stopped first. Without that hint, a
// stream that has ended would look like a hung program.
std::jthread explain_silence(const std::string& source) {
  return std::jthread([source](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(5),
                                           [] { return false; });
    if (stop.stop_requested()) return;
    log::warning(
        "still waiting for a new result from {}; \"spectrad status\" shows whether samples arrive, "
        "or the input has ended",
        source);
  });
}

}  // namespace

void tail(WireReader&& reader, const TailOptions& options) {
  std::optional<Screen> screen;
  if (::isatty(STDOUT_FILENO) != 0) {
    screen.emplace(options.footer);
    fmt::print("waiting for new results from {}\n", reader.name());
  }
  Count left = options.count > 0 ? options.count : std::numeric_limits<Count>::max();
  Instant next_redraw;
  std::jthread reminder = explain_silence(reader.name());
  for (std::optional<WireReader::Message> message; left > 0 && (message = reader.next());
       check_call(std::fflush(stdout), "write the output")) {
    reminder.request_stop();
    if (const auto* notice = std::get_if<WireReader::Notice>(&*message)) {
      screen ? screen->show(notice->text) : fmt::print("# {}\n", notice->text);
      continue;
    }
    const auto& data = std::get<WireReader::Data>(*message);
    const Description& description = reader.description();
    if (description.axes.size() < 2 &&
        (description.axes.empty() || description.axes[0].size < least_to_plot))
      screen.reset();
    if (options.channel >= description.channels) {
      throw Refusal(
          fmt::format("--channel: there is no channel {}; the product has {}, counted from 0",
                      options.channel, description.channels));
    }
    for (Count result = 0; result < data.count && left > 0; ++result) {
      const bool last = --left == 0;
      if (screen && !last && (result + 1 < data.count || Clock::now() < next_redraw)) continue;
      next_redraw = Clock::now() + redraw_interval;
      PlottedSpectrum spectrum =
          plotted(description, options.channel, reader.values(result, options.channel));
      const std::string title =
          fmt::format("{}, sample {}, {}", printable(description.name()),
                      data.first_sample + result * data.samples, plural(data.frames, "frame"));
      if (screen) {
        screen->show(title + ", " + printable(data.time), std::move(spectrum));
      } else {
        fmt::print("{}: {}\n", title, spectrum.describe_peak());
      }
    }
  }
}

}  // namespace spectrad
