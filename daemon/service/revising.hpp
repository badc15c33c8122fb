// Makes a stream's revisions: its plan with some values of the live parameters, from a sample on.
// Stages keep what they have worked out, so only one thread at a time may plan. `Service` sees to
// that.
#pragma once

#include "config/parameters.hpp"
#include "daemon/engine/engine.hpp"

namespace spectrad {

// The stream as its configuration has it. That has been fitted to the hardware.
Revision revision_as_written(const StreamConfig& stream);

// Plans the stream with those parameters, and leaves the rest of the revision to the caller. Throws
// Refusal if they do not fit the products, or if the stream's workers could not run the new plan.
Revision plan_revision(const StreamConfig& stream, const Hardware& hardware, Parameters parameters);

// True if workers that have loaded the one can run the other.
bool has_same_structure(const StreamPlan& one, const StreamPlan& other);

// Stops a running stream at the first sample that it has not received, for as long as it takes to
// plan what holds from there on. Samples still come in meanwhile.
class HeldStream {
 public:
  HeldStream(Engine& engine, std::string stream);
  ~HeldStream();
  HeldStream(const HeldStream&) = delete;
  HeldStream& operator=(const HeldStream&) = delete;

  const StreamVersions& versions() const { return versions_; }

  // `revisions` take the place of all that begin after the first of them does. They get their
  // versions here.
  void revise(std::vector<Revision> revisions);

 private:
  Engine& engine_;
  const std::string stream_;
  const StreamVersions versions_;
  Count kept_ = 0;
  std::vector<RevisionPointer> later_;
};

}  // namespace spectrad
