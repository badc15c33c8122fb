#include "daemon/live/view.hpp"

#include <bit>
#include <nlohmann/json.hpp>
#include <random>

#include "daemon/io/wire.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr auto attention_span = 10s;

// Taking in results may use these parts of the time, and can get this far ahead of that.
constexpr int time_share = 10;
constexpr int unwatched_time_share = 100;
constexpr auto time_credit = 200ms;
constexpr auto unwatched_time_credit = 2000ms;

// The stream waits for a delivery that is held, so few are, and only the end of a long one is read.
constexpr Count most_waiting = 4;
constexpr Count most_values_at_once = Count{1} << 20;

constexpr Count most_values = Count{1}
                              << 24;  // Of all the pictures that are watched, and so of one.
constexpr Count most_past_values = Count{1} << 23;  // Of all products.
constexpr Count most_past_rows = 3000;
constexpr Count most_past_channels = 4;
constexpr Count most_viewers = 32;
constexpr Count most_columns = 16384;
constexpr Count most_image_side = 1024;

Range window(const HttpQuery& query, const std::string& first_key, const std::string& end_key,
             Count size) {
  const Count first = std::min(query.number(first_key, 0), size - 1);
  return {first, std::clamp(query.number(end_key, size), first + 1, size) - first};
}

Json json_of(const RowPlace& place) {
  return {{"first_sample", place.first_sample},
          {"time", place.time ? place.time->iso() : ""},
          {"follows_break", place.follows_break}};
}

}  // namespace

class View::Reply {
 public:
  void add(const char* name, Range rows, Range columns, const Picture& picture) {
    head["parts"].push_back({{"name", name},
                             {"from", columns.first},
                             {"to", columns.end()},
                             {"top", rows.first},
                             {"bottom", rows.end()},
                             {"width", picture.width},
                             {"height", picture.height}});
    floats_.append(reinterpret_cast<const char*>(picture.values.data()),
                   picture.values.size() * sizeof(float));
  }

  std::string text() const {
    return head.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" + floats_;
  }

  Json head{{"parts", Json::array()}};

 private:
  std::string floats_;
};

View::View(const Description& description, EventLoop& loop) : loop_(loop) {
  describe(description);
}

void View::describe(const Description& description) {
  const std::scoped_lock lock(mutex_);
  Description shown = description_ = description;
  shown.axes = axes_ = Picture::axes_of(description);
  description_line_ = wire::line(shown);
  edition_ = fmt::format("{:08x}", std::random_device()());
  viewers_.clear();
  rule_.reset();
  begin_pasts();
}

void View::share_with(Count products, bool keeps_past) {
  const std::scoped_lock lock(mutex_);
  const bool is_switched = keeps_past_.exchange(keeps_past) != keeps_past;
  // The past is lost when it is laid out anew, so that is done only for a large change.
  if (std::bit_width<std::uint64_t>(products_.exchange(products)) !=
          std::bit_width<std::uint64_t>(products) ||
      is_switched)
    begin_pasts();
}

// A channel's past is its rows, and its last result in full.
void View::begin_pasts() {
  pasts_.clear();
  if (products_ == 0 || !keeps_past_) return;
  const Picture shape = Picture::shape_of(description_);
  const Count channels = std::min(description_.channels, most_past_channels);
  const Count values = most_past_values / products_ / channels;
  if (shape.height * shape.width > values) return;
  const Count rows =
      std::clamp<Count>(values / std::min(shape.width, RowHistory::columns), 1, most_past_rows);
  pasts_.assign(channels, {{rows, std::max<Duration>(100ms, 10ms * products_.load())}});
}

void View::switch_to(const Description& description, SampleIndex /*first_sample*/) {
  asio::post(loop_, [this, description] { describe(description); });
}

void View::deliver(const DeliveryPointer& delivery) {
  if (products_ == 0 || std::holds_alternative<Change>(*delivery)) return;
  const Instant now = Clock::now();
  const bool is_watched = now < wanted_until_.load();
  const auto* results = std::get_if<Results>(delivery.get());
  if (results != nullptr) {
    results_offered_ += results->count;
    if (paid_until_.load() > now + (is_watched ? time_credit : unwatched_time_credit)) return;
  }
  if (waiting_ >= most_waiting && !std::holds_alternative<Events>(*delivery)) return;
  ++waiting_;
  asio::post(loop_, [this, delivery, is_watched] {
    // Waking this thread costs about as much as a small result.
    const Instant start = Clock::now() - (is_watched ? 0us : 50us);
    take(*delivery);
    const Count share = is_watched ? time_share : unwatched_time_share * products_;
    paid_until_ = std::max(paid_until_.load(), start) + share * (Clock::now() - start);
    --waiting_;
  });
}

void View::add_results(const Results& results, Count count, Count channel, Count plane,
                       Row& row) const {
  for (Count result = results.count - count; result < results.count; ++result) {
    row.latest = Picture::of(results, result, description_, channel, plane);
    if (axes_.size() == 1) row.peak.raise_to(row.latest);
  }
  const Results last = results.part({results.count - 1, 1}, description_.sample_rate);
  row.place = {last.first_sample, last.dating.time, row.place.follows_break};
}

void View::take(const Delivery& delivery) {
  const std::scoped_lock lock(mutex_);
  if (const auto* some = std::get_if<Events>(&delivery)) {
    for (const Event& event : some->events) events_.add(event);
    return;
  }
  const auto* results = std::get_if<Results>(&delivery);
  if (results == nullptr) {
    for (auto& [number, viewer] : viewers_) viewer.growing.place.follows_break = true;
    for (ChannelPast& past : pasts_) past.history.note_break();
    return;
  }
  rule_ = results->rule;
  const Count values = description_.values() / description_.channels *
                       std::max<Count>(1, std::ssize(viewers_) + std::ssize(pasts_));
  const Count count =
      axes_.size() > 1 ? 1 : std::clamp<Count>(most_values_at_once / values, 1, results->count);
  results_taken_ += count;
  for (auto& [number, viewer] : viewers_)
    add_results(*results, count, viewer.channel, viewer.plane, viewer.growing);
  for (Count channel = 0; channel < std::ssize(pasts_); ++channel) {
    auto& [history, last] = pasts_[channel];
    add_results(*results, count, channel, 0, last);
    if (axes_.size() == 1) history.add(std::exchange(last.peak, {}), last.place);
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
  const Count channel = std::min(query.number("channel", 0), description_.channels - 1);
  const Count plane =
      std::min(query.number("plane", 0), axes_.size() == 3 ? axes_.front().size - 1 : 0);
  const Count number = query.number("viewer", 0);
  if (!viewers_.contains(number) &&
      std::ssize(viewers_) == std::min(most_viewers, most_values / values)) {
    viewers_.erase(std::ranges::min_element(
        viewers_, {}, [](const auto& entry) { return entry.second.wanted_until; }));
  }
  Viewer& viewer = viewers_[number];
  if (!viewer.shown || viewer.channel != channel || viewer.plane != plane) {
    const Row last = plane == 0 && channel < std::ssize(pasts_) ? pasts_[channel].last : Row{};
    viewer = {.channel = channel,
              .plane = plane,
              .shown = std::make_shared<Shown>(Shown{last, last.latest, query.number("holds", 0)})};
  }
  const Instant now = Clock::now();
  if (now > wanted_until_.load()) paid_until_ = now;
  wanted_until_ = viewer.wanted_until = now + attention_span;
  return viewer;
}

void View::add_past(const HttpQuery& query, Count channel, Reply& reply) const {
  reply.head["events_version"] = events_.version();
  const bool knows_events = query.text("edition") == edition_;
  for (const Event* event :
       events_.changed_since(knows_events ? query.number("events", events_.version()) : 0)) {
    Json& json = reply.head["events"].emplace_back(Json::parse(wire::line(*event)));
    json.update({{"from", event->places.first}, {"to", event->places.end()}});
  }
  if (query.number("past", 0) == 0 || channel >= std::ssize(pasts_)) return;
  Picture all{0, 0};
  for (const auto& [place, peak] : pasts_[channel].history.rows()) {
    reply.head["past"].push_back(json_of(place));
    all = {all.height + 1, peak.width, std::move(all.values)};
    all.values.insert(all.values.end(), peak.values.begin(), peak.values.end());
  }
  if (all.height > 0) reply.add("past", {0, all.height}, {0, axes_.back().size}, all);
}

void View::add_pictures(const HttpQuery& query, const Shown& shown, bool is_new,
                        const Picture& mask, Reply& reply) {
  const Row& row = shown.row;
  const Picture& latest = row.latest;
  const bool is_image = latest.height > 1;
  const Range across = window(query, "from", "to", latest.width);
  const Range down = window(query, "top", "bottom", latest.height);
  const Count width =
      std::clamp<Count>(query.number("width", RowHistory::columns), 1,
                        std::min(across.count, is_image ? most_image_side : most_columns));
  const Count height =
      std::clamp<Count>(query.number("height", 1), 1, std::min(down.count, most_image_side));
  const auto add = [&](const char* name, const Picture& picture, bool least = false) {
    if (!picture.values.empty())
      reply.add(name, down, across, picture.shrunk(down, across, height, width, least));
  };
  if (is_new && !row.peak.values.empty()) {
    const Range all{0, latest.width};
    reply.add("overview", down, all,
              row.peak.shrunk(down, all, 1, std::min(RowHistory::columns, all.count)));
    add("peak", row.peak);
  }
  reply.head.update(json_of(row.place));
  add("latest", latest);
  const auto [top_row, top_column] = latest.place_of_greatest(down, across);
  reply.head["greatest"] = {{"row", top_row},
                            {"column", top_column},
                            {"value", latest.values[top_row * latest.width + top_column]}};
  if (is_image) return;
  add("least", latest, true);
  add("hold", shown.hold);
  add("mask", mask, true);
}

std::string View::look(const HttpQuery& query) {
  Reply reply;
  std::unique_lock lock(mutex_);
  Viewer& viewer = find_viewer(query);
  const std::shared_ptr<Shown> shown = viewer.shown;
  const bool is_new = !viewer.growing.latest.values.empty() && query.number("paused", 0) == 0;
  if (is_new) shown->row = std::exchange(viewer.growing, {});
  reply.head.update(
      {{"edition", edition_}, {"offered", results_offered_.load()}, {"taken", results_taken_}});
  if (query.text("edition") != edition_) reply.head["description"] = Json::parse(description_line_);
  add_past(query, viewer.channel, reply);
  const std::shared_ptr<const EventRule> rule = rule_;
  const std::span<const double> limits =
      rule ? rule->limits(viewer.channel) : std::span<const double>();
  const Count roll = axes_.back().roll;
  lock.unlock();

  const Row& row = shown->row;
  if (const Count holds = query.number("holds", 0); std::exchange(shown->holds, holds) != holds)
    shown->hold = row.latest;
  if (is_new && !row.peak.values.empty()) shown->hold.raise_to(row.peak);
  if (is_new || (query.number("again", 0) != 0 && !row.latest.values.empty())) {
    Picture mask{1, std::ssize(limits), std::vector<float>(limits.size())};
    if (!limits.empty())
      std::ranges::rotate_copy(limits, limits.begin() + roll, mask.values.begin());
    add_pictures(query, *shown, is_new, mask, reply);
  }
  return reply.text();
}

}  // namespace spectrad
