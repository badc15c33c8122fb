// What the live page sees of a product. While somebody looks, it takes in as many results as a
// tenth of one core allows, and says how many that was. While nobody does, it keeps a coarse past,
// for which all products together take a hundredth.
#pragma once

#include <atomic>
#include <mutex>

#include "daemon/http/http.hpp"
#include "daemon/live/past.hpp"

namespace spectrad {

class View {
 public:
  View(const Description& description, EventLoop& loop);

  // So many products share the time and the memory for their pasts. With 0, there is no page.
  void share_with(Count products, bool keeps_past);

  // On the engine's thread.
  void deliver(const DeliveryPointer& delivery);
  void switch_to(const Description& description, SampleIndex first_sample);

  // A line of JSON, and then floats. page/daemon.js takes it apart. Throws Refusal.
  std::string look(const HttpQuery& query);

  // Gives back the memory of what nobody looks at any more.
  void forget();

 private:
  class Reply;

  // The results since a viewer's last look.
  struct Row {
    RowPlace place;
    Picture peak;
    Picture latest;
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
    std::shared_ptr<Shown> shown;
  };

  struct ChannelPast {
    RowHistory history;
    Row last;
  };

  void describe(const Description& description);
  void begin_pasts();
  void take(const Delivery& delivery);
  void add_results(const Results& results, Count count, Count channel, Count plane, Row& row) const;
  Viewer& find_viewer(const HttpQuery& query);
  void add_past(const HttpQuery& query, Count channel, Reply& reply) const;
  static void add_pictures(const HttpQuery& query, const Shown& shown, bool is_new,
                           const Picture& mask, Reply& reply);

  EventLoop& loop_;
  std::atomic<Count> products_ = 0;
  std::atomic<bool> keeps_past_ = true;
  std::atomic<Instant> wanted_until_{};
  std::atomic<Instant> paid_until_{};
  std::atomic<Count> waiting_ = 0;
  std::atomic<Count> results_offered_ = 0;

  std::mutex mutex_;
  Description description_;
  std::vector<Axis> axes_;  // That are shown.
  std::string description_line_;
  std::string edition_;
  std::map<Count, Viewer> viewers_;  // By a number that each has chosen.
  std::vector<ChannelPast> pasts_;   // Of the first channels.
  EventLog events_;
  std::shared_ptr<const EventRule> rule_;
  Count results_taken_ = 0;
};

}  // namespace spectrad
