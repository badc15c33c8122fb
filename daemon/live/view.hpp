// What the live page sees of a product. While nobody looks it costs nothing; while somebody does,
// it takes in as many results as a share of one core allows, and says how many that was.
#pragma once

#include <atomic>
#include <mutex>

#include "daemon/http/http.hpp"
#include "daemon/live/picture.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

class View {
 public:
  View(const Description& description, EventLoop& loop);

  // On the engine's thread.
  void deliver(const DeliveryPointer& delivery);
  void switch_to(const Description& description, SampleIndex first_sample);

  // A line of JSON, and then floats. page/daemon.js takes it apart. Throws Refusal.
  std::string look(const HttpQuery& query);

  // Gives back the memory of what nobody looks at any more.
  void forget();

 private:
  // The results since a viewer's last look.
  struct Row {
    SampleIndex first_sample = 0;  // Of the latest,
    std::optional<Timestamp> time;
    bool follows_break = false;
    Picture peak;
    Picture latest;
    std::vector<Event> ended;
  };

  // Only the thread that looks touches this, and needs no lock for it.
  struct Shown {
    Row row;
    Picture hold;
    Count holds = 0;  // The viewer counts on to clear it.
  };

  struct Viewer {
    Count channel = 0;
    Count plane = 0;
    Instant wanted_until;
    Row growing;
    std::shared_ptr<Shown> shown = std::make_shared<Shown>();
  };

  void describe(const Description& description);
  void take(const Delivery& delivery);
  void follow(const Events& some);
  Viewer& find_viewer(const HttpQuery& query);

  EventLoop& loop_;
  std::atomic<Instant> wanted_until_{};
  std::atomic<Instant> paid_until_{};
  std::atomic<Count> waiting_ = 0;
  std::atomic<Count> results_offered_ = 0;

  std::mutex mutex_;
  Description description_;
  std::string description_line_;
  std::string edition_;
  std::map<Count, Viewer> viewers_;  // By a number that each has chosen.
  Count results_taken_ = 0;
  std::map<Count, Event> open_events_;
};

}  // namespace spectrad
