// A stream's plan as it stands from some sample on. A stream has a new revision for each change of
// its live parameters. All of them have the same rings, products and sizes, and differ only in
// their numbers, so the same workers run them.
//
// The main thread makes revisions. They never change, so any thread may read them.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>

#include "pipeline/graph/description.hpp"
#include "pipeline/graph/plan.hpp"

namespace spectrad {

struct Parameters;  // See config/parameters.hpp. The engine only keeps them.

struct Revision {
  // A product looks at these when it moves on from an earlier revision, and so learns what has
  // happened in between. Each is the version in which that has last happened, or 0.
  struct Product {
    std::shared_ptr<const Description> description;  // Null for an internal product.
    Count restarted_in = 0;      // Its readers get a short average, and then a new description.
    Count changed_in = 0;        // Its numbers change, or those of a product that it comes from,
    SampleIndex changed_at = 0;  // and its readers are told of this sample.
    Count replanned_in = 0;      // Its own plan changes.
  };

  enum class Cause : std::uint8_t {
    parameter,  // Averages go on across it.
    frequency,  // The products that it changes end their averages.
    reload,     // The same, and it takes the frame that has begun too.
  };

  Count version = 0;  // It grows from each revision to the next.
  SampleIndex first_sample = 0;
  Cause cause = Cause::parameter;
  StreamPlan plan;
  std::vector<std::vector<Product>> products;  // By ring, then by product.
  std::shared_ptr<const Parameters> parameters;

  const Product& product(ProductPlace place) const { return products[place.ring][place.product]; }

  // It holds for the product's frames that begin at this sample or later. A reload also takes the
  // frame that has begun, but whose samples have not all come.
  SampleIndex first_sample_for(ProductPlace place) const;

  // Compares it with the revision before it, and fills in what `products` say of their changes.
  void follow(const Revision& earlier);
};

using RevisionPointer = std::shared_ptr<const Revision>;

// Without descriptions.
Revision first_revision(StreamPlan plan);

// True if the product would give the same numbers under both, if it were given the same results.
bool has_same_work(const StreamPlan& one, ProductPlace place, const StreamPlan& other,
                   ProductPlace other_place);

// The versions that a product's next frame has, and the result that this frame is part of.
struct ProductVersions {
  Count frame = 0;
  Count result = 0;
};

// Where a stream stands among its revisions.
struct StreamVersions {
  SampleIndex next_sample = 0;             // The first that has not been received.
  std::vector<RevisionPointer> revisions;  // Those that are still needed, in order.
  std::map<std::string, ProductVersions> products;

  // The index of the last revision that begins at that sample or before it.
  std::size_t index_at(SampleIndex sample) const;
  // The revision for `next_sample`.
  const Revision& head() const { return *revisions[index_at(next_sample)]; }
};

// The revisions that a stream's products have yet to reach, or are still using. All its rings share
// it, on the engine's thread.
class Revisions {
 public:
  explicit Revisions(std::span<const RevisionPointer> all) { replace(0, all); }

  const std::deque<RevisionPointer>& all() const { return list_; }
  RevisionPointer after(const Revision& revision) const;  // Null for the last.
  RevisionPointer up_to(Count version) const;             // Or else the first.

  // Any that something still points to, even if it has left the list.
  RevisionPointer find(Count version) const { return known_.at(version).lock(); }

  // Until `replace`, no product may move on to a revision that begins at this sample or later.
  void hold_at(SampleIndex sample) { held_at_ = sample; }
  bool is_held_back(const Revision& revision) const {
    return held_at_ && revision.first_sample >= *held_at_;
  }

  // Puts `later` in the place of all whose versions are above `kept`, which no product has reached.
  void replace(Count kept, std::span<const RevisionPointer> later);

  template <class Predicate>
  void forget_if(Predicate is_needless) {
    std::erase_if(list_, is_needless);
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  }

 private:
  std::deque<RevisionPointer> list_;
  std::map<Count, std::weak_ptr<const Revision>> known_;
  std::optional<SampleIndex> held_at_;
};

}  // namespace spectrad
