#include "daemon/io/nats/pool_settings.hpp"

#include <fmt/core.h>

#include "daemon/io/nats/nats_settings.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// Of what a reader is told, and the scale. Other differences between two chains go unnoticed.
std::string digest_products(const StreamConfig& stream) {
  std::string text =
      fmt::format("{} {}", stream.plan.input().offset, stream.plan.input().gains.front());
  for (const double level : stream.plan.input().levels) text += fmt::format(" {}", level);
  for (const ProductConfig& product : stream.products) {
    const Description& told = product.description;
    text += fmt::format(" {} {} {} {} {} {:.6g}", told.product, told.dtype(), told.unit, told.hop,
                        told.samples_per_result.value_or(0), told.noise_bandwidth.value_or(0));
    for (const Axis& axis : told.axes)
      text += fmt::format(" {} {:.12g} {:.12g} {}", axis.size, axis.start, axis.step, axis.roll);
  }
  return digest_of(text);
}

}  // namespace

void join_pool(StreamConfig& stream, const Setting* buffer) {
  NatsSource source = stream.input.source->as<NatsSource>();
  if (stream.input.signal.flags_missing)
    throw Refusal(stream.input.place + ": a pool's pieces carry no flags; leave out when_missing");
  if (stream.plan.rings.size() > 1) {
    const RingPlan& derived = stream.plan.rings[1];
    throw Refusal(fmt::format(
        "{}: {} is made of several results of {}, but each daemon of a pool has only some of them; "
        "compute it on one daemon that sees the whole stream",
        stream.input.place, shown_name(derived.products.front().name),
        is_internal(stream.plan.product(*derived.feed).name)
            ? "its first reduction"
            : stream.plan.product(*derived.feed).name));
  }
  try {
    source.cutting = plan_pieces(stream.plan.input(), source.piece_seconds);
  } catch (const Refusal& refusal) {
    throw Refusal(fmt::format("{}: {}", stream.input.place, refusal.what()));
  }
  source.products = digest_products(stream);
  source.product_count = std::ssize(stream.products);
  for (ProductConfig& product : stream.products) {
    const auto* target = product.outputs.size() == 1
                             ? dynamic_cast<const NatsTarget*>(product.outputs.front().target.get())
                             : nullptr;
    if (target == nullptr) {
      throw Refusal(
          fmt::format("{}: {} needs one output, of the kind nats: each daemon of a pool has only "
                      "some of the results, and the broker has all",
                      stream.input.place, product.description.product));
    }
    const Description& told = product.description;
    const Count least =
        2 *
        (source.cutting.own / told.samples_per_result.value_or(1) * told.result_bytes() + 4 * KiB);
    if (target->store.bytes.value_or(least) < least) {
      throw Refusal(fmt::format(
          "{}: the nats output of {} needs a size of {} KiB or more, for the results of two pieces",
          stream.input.place, told.product, divide_up(least, KiB)));
    }
    const auto pooled = std::make_shared<NatsTarget>(*target);
    pooled->is_pooled = true;
    product.outputs.front().target = pooled;
  }
  stream.input.source = std::make_shared<NatsSource>(source);
  const Count piece = stream.plan.input().layout.bytes_of(source.cutting.samples());
  if (buffer == nullptr) {
    stream.plan.input().ring_bytes = round_up(
        std::max(least_ring_bytes(stream.plan.input()), (piece > 16 * MiB ? 3 : 8) * piece),
        ring_step);
  } else if (stream.plan.input().ring_bytes < piece) {
    buffer->refuse(
        fmt::format("a buffer of {} cannot hold a piece, which has {} bytes", buffer->text, piece));
  }
}

}  // namespace spectrad
