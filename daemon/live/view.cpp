#include "daemon/live/view.hpp"

#include <nlohmann/json.hpp>
#include <random>

#include "daemon/io/wire.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr auto attention_span = 10s;

// Taking in results may use a tenth of the time, and get this far ahead of that.
constexpr int time_share = 10;
constexpr auto time_credit = 200ms;

// The stream waits for a delivery that is held, so few are, and only the end of a long one is read.
constexpr Count most_waiting = 4;
constexpr Count most_values_at_once = Count{1} << 20;

constexpr Count most_values = Count{1}
                              << 24;  // Of all the pictures that are watched, and so of one.
constexpr Count most_viewers = 16;
constexpr std::size_t most_marks = 256;
constexpr Count most_columns = 4096;
constexpr Count most_image_side = 1024;
constexpr Count overview_columns = 1024;

Range window(const HttpQuery& query, const std::string& first_key, const std::string& end_key,
             Count size) {
  const Count first = std::min(query.number(first_key, 0), size - 1);
  return {first, std::clamp(query.number(end_key, size), first + 1, size) - first};
}

Json mark_of(const Event& event) {
  return {{"id", event.id},
          {"from", event.places.first},
          {"to", event.places.end()},
          {"level", event.level}};
}

}  // namespace

View::View(const Description& description, EventLoop& loop) : loop_(loop) {
  describe(description);
}

void View::describe(const Description& description) {
  const std::scoped_lock lock(mutex_);
  description_ = description;
  if (description.axes.empty()) description_.axes = {description.last_axis_of(0)};
  // The page's rulers are linear, so it counts the places of an uneven axis.
  for (Axis& axis : description_.axes) {
    if (!axis.is_even()) axis = {"bin", "", axis.size};
  }
  description_line_ = wire::line(description_);
  edition_ = fmt::format("{:08x}", std::random_device()());
  viewers_.clear();
}

void View::switch_to(const Description& description, SampleIndex /*first_sample*/) {
  asio::post(loop_, [this, description] { describe(description); });
}

void View::deliver(const DeliveryPointer& delivery) {
  // Events are followed while nobody looks too, since a carrier's onset may be long past.
  if (std::holds_alternative<Events>(*delivery))
    return asio::post(loop_, [this, delivery] { follow(std::get<Events>(*delivery)); });
  const Instant now = Clock::now();
  if (now > wanted_until_.load() || std::holds_alternative<Change>(*delivery)) return;
  if (const auto* results = std::get_if<Results>(delivery.get())) {
    results_offered_ += results->count;
    if (paid_until_.load() > now + time_credit) return;
  }
  if (waiting_ >= most_waiting) return;
  ++waiting_;
  asio::post(loop_, [this, delivery] {
    const Instant start = Clock::now();
    take(*delivery);
    paid_until_ = std::max(paid_until_.load(), start) + time_share * (Clock::now() - start);
    --waiting_;
  });
}

void View::take(const Delivery& delivery) {
  const std::scoped_lock lock(mutex_);
  const auto* results = std::get_if<Results>(&delivery);
  if (results == nullptr || viewers_.empty()) {
    for (auto& [number, viewer] : viewers_) viewer.growing.follows_break = true;
    return;
  }
  const Picture shape = Picture::shape_of(description_);
  const bool is_image = description_.axes.size() > 1;
  const Count count =
      is_image ? 1
               : std::clamp<Count>(most_values_at_once / shape.width / std::ssize(viewers_), 1,
                                   results->count);
  results_taken_ += count;
  const Results last = results->part({results->count - 1, 1}, description_.sample_rate);
  for (auto& [number, viewer] : viewers_) {
    Row& row = viewer.growing;
    for (Count result = results->count - count; result < results->count; ++result) {
      row.latest = Picture::of(*results, result, description_, viewer.channel, viewer.plane);
      if (!is_image) row.peak.raise_to(row.latest);
    }
    row.first_sample = last.first_sample;
    row.time = last.dating.time;
  }
}

void View::follow(const Events& some) {
  const std::scoped_lock lock(mutex_);
  for (const Event& event : some.events) {
    if (!event.has_ended) {
      if (open_events_.size() < most_marks) open_events_[event.id] = event;
      continue;
    }
    open_events_.erase(event.id);
    for (auto& [number, viewer] : viewers_) {
      if (event.channel == viewer.channel && viewer.growing.ended.size() < most_marks)
        viewer.growing.ended.push_back(event);
    }
  }
}

void View::forget() {
  if (wanted_until_.load() == Instant{}) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock)
    std::erase_if(viewers_, [now = Clock::now()](const auto& entry) {
      return now > entry.second.wanted_until;
    });
}

View::Viewer& View::find_viewer(const HttpQuery& query) {
  const Picture shape = Picture::shape_of(description_);
  const Count values = shape.height * shape.width;
  if (values > most_values)
    throw Refusal(fmt::format("The page shows up to {} values, and this product has {}.",
                              most_values, values));
  const std::vector<Axis>& axes = description_.axes;
  const Count channel = std::min(query.number("channel", 0), description_.channels - 1);
  const Count plane =
      std::min(query.number("plane", 0), axes.size() == 3 ? axes.front().size - 1 : 0);
  const Count number = query.number("viewer", 0);
  if (!viewers_.contains(number) &&
      std::ssize(viewers_) == std::min(most_viewers, most_values / values)) {
    viewers_.erase(std::ranges::min_element(
        viewers_, {}, [](const auto& entry) { return entry.second.wanted_until; }));
  }
  Viewer& viewer = viewers_[number];
  if (viewer.channel != channel || viewer.plane != plane) viewer = {channel, plane};
  wanted_until_ = viewer.wanted_until = Clock::now() + attention_span;
  return viewer;
}

std::string View::look(const HttpQuery& query) {
  std::unique_lock lock(mutex_);
  const bool is_image = description_.axes.size() > 1;
  const Picture shape = Picture::shape_of(description_);
  Viewer& viewer = find_viewer(query);
  const std::shared_ptr<Shown> shown = viewer.shown;
  const bool is_new = !viewer.growing.latest.values.empty() && query.number("paused", 0) == 0;
  if (is_new) shown->row = std::exchange(viewer.growing, {});
  Json head{{"edition", edition_}, {"offered", results_offered_.load()}, {"taken", results_taken_}};
  if (query.text("edition") != edition_) head["description"] = Json::parse(description_line_);
  for (const Event& event : shown->row.ended) head["events"].push_back(mark_of(event));
  for (const auto& [id, event] : open_events_) {
    if (event.channel == viewer.channel) head["events"].push_back(mark_of(event));
  }
  lock.unlock();

  const Row& row = shown->row;
  if (const Count holds = query.number("holds", 0); std::exchange(shown->holds, holds) != holds)
    shown->hold = row.peak;
  if (is_new && !is_image) shown->hold.raise_to(row.peak);
  const Range across = window(query, "from", "to", shape.width);
  const Range down = window(query, "top", "bottom", shape.height);
  const Count width =
      std::clamp<Count>(query.number("width", overview_columns), 1,
                        std::min(across.count, is_image ? most_image_side : most_columns));
  const Count height =
      std::clamp<Count>(query.number("height", 1), 1, std::min(down.count, most_image_side));

  std::string floats;
  head["parts"] = Json::array();
  const auto add = [&](const char* name, Range columns, const Picture& picture) {
    head["parts"].push_back({{"name", name},
                             {"from", columns.first},
                             {"to", columns.end()},
                             {"top", down.first},
                             {"bottom", down.end()},
                             {"width", picture.width},
                             {"height", picture.height}});
    floats.append(reinterpret_cast<const char*>(picture.values.data()),
                  picture.values.size() * sizeof(float));
  };
  if (is_new && !is_image) {
    add("overview", {0, shape.width},
        row.peak.shrunk(down, {0, shape.width}, 1, std::min(overview_columns, shape.width)));
    add("peak", across, row.peak.shrunk(down, across, 1, width));
  }
  if (is_new || (query.number("again", 0) != 0 && !row.latest.values.empty())) {
    head.update({{"first_sample", row.first_sample},
                 {"time", row.time ? row.time->iso() : ""},
                 {"follows_break", row.follows_break}});
    add("latest", across, row.latest.shrunk(down, across, height, width));
    const auto [top_row, top_column] = row.latest.place_of_greatest(down, across);
    head["greatest"] = {{"row", top_row},
                        {"column", top_column},
                        {"value", row.latest.values[top_row * shape.width + top_column]}};
    if (!is_image) add("least", across, row.latest.shrunk(down, across, 1, width, true));
    if (!is_image) add("hold", across, shown->hold.shrunk(down, across, 1, width));
  }
  return head.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" + floats;
}

}  // namespace spectrad
