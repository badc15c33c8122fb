#include "daemon/service/saved_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "config/parameters.hpp"

namespace spectrad {
namespace {

using Saved = nlohmann::json;

constexpr std::array<std::string_view, 3> cause_names{"parameter", "frequency", "reload"};

// The steps that are left for each result tell what a sum has been multiplied by so far.
std::map<std::string, std::string> digests_of(const StreamConfig& stream) {
  std::map<std::string, std::string> digests;
  for (const RingPlan& ring : stream.plan.rings) {
    for (const ProductPlan& product : ring.products) {
      digests[product.name] =
          fmt::format("{} {}", digest_of_chain(stream, shown_name(product.name)),
                      product.per_result.steps.size());
    }
  }
  return digests;
}

// Both processes run on one machine, so numbers keep its byte order.
template <class Number>
Saved to_binary(const std::vector<Number>& numbers) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(numbers.data());
  return Saved::binary({first, first + numbers.size() * sizeof(Number)});
}

template <class Number>
std::vector<Number> from_binary(const Saved& saved) {
  const std::vector<std::uint8_t>& bytes = saved.get_binary();
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  std::copy_n(bytes.begin(), numbers.size() * sizeof(Number),
              reinterpret_cast<std::uint8_t*>(numbers.data()));
  return numbers;
}

Saved save_carried(const CarriedProduct& product) {
  Saved runs = Saved::array();
  for (const EvenRun& run : product.unread)
    runs.push_back({run.first_sample, run.step, run.overhang, run.granules});
  return {{"first_sample", product.first_sample},
          {"frames", product.frames},
          {"next_frame", product.next_frame},
          {"sum", to_binary(product.sum)},
          {"unread", runs},
          {"unread_bytes", to_binary(product.unread_bytes)},
          {"consumers", product.consumers}};
}

CarriedProduct load_carried(const Saved& saved) {
  CarriedProduct product{saved.at("first_sample"), saved.at("frames"), saved.at("next_frame"),
                         from_binary<double>(saved.at("sum"))};
  for (const Saved& run : saved.at("unread"))
    product.unread.push_back({run.at(0), run.at(1), run.at(2), run.at(3)});
  product.unread_bytes = from_binary<std::byte>(saved.at("unread_bytes"));
  saved.at("consumers").get_to(product.consumers);
  return product;
}

// Many revisions may share a table, so each table is saved once, and named by its index.
Saved save_override(const Override& given, std::vector<Values>& tables) {
  const ParameterName& name = given.name;
  Saved saved{{"product", name.product},    {"stage", name.stage},
              {"ordinal", name.ordinal},    {"option", name.option},
              {"member", name.member},      {"value", given.value},
              {"replaced", given.replaced}, {"first_sample", given.first_sample}};
  if (!given.file) return saved;
  const Array& array = given.file->array;
  saved["file"] = {{"path", given.file->path.native()},
                   {"text", given.file->text},
                   {"shape", array.shape},
                   {"complex", array.complex}};
  if (!array.table) return saved;
  const auto found = std::ranges::find(tables, array.table.values);
  saved["file"]["table"] = found - tables.begin();
  if (found == tables.end()) tables.push_back(array.table.values);
  return saved;
}

Override load_override(const Saved& saved, const std::vector<Values>& tables) {
  Override given{{saved.at("product"), saved.at("stage"), saved.at("ordinal"), saved.at("option"),
                  saved.at("member")},
                 saved.at("value"),
                 std::nullopt,
                 saved.at("replaced"),
                 saved.at("first_sample")};
  if (!saved.contains("file")) return given;
  const Saved& file = saved.at("file");
  given.file = {file.at("path").get<std::string>(),
                {file.at("shape").get<std::vector<Count>>(), file.at("complex")},
                file.at("text")};
  if (file.contains("table")) given.file->array.table = {tables.at(file.at("table"))};
  return given;
}

Saved save_revision(const Revision& revision, std::vector<Values>& tables) {
  Saved saved{{"version", revision.version},
              {"first_sample", revision.first_sample},
              {"cause", cause_names.at(static_cast<std::size_t>(revision.cause))},
              {"overrides", Saved::array()}};
  for (const Override& each : revision.parameters->overrides)
    saved["overrides"].push_back(save_override(each, tables));
  if (const std::optional<Tuning>& tuning = revision.parameters->tuning)
    saved["tuning"] = save_tuning(*tuning);
  return saved;
}

RevisionPointer load_revision(const Saved& saved, const std::vector<Values>& tables) {
  Parameters parameters;
  for (const Saved& each : saved.at("overrides"))
    parameters.overrides.push_back(load_override(each, tables));
  if (saved.contains("tuning")) parameters.tuning = load_tuning(saved.at("tuning"));
  const auto* cause = std::ranges::find(cause_names, saved.at("cause").get<std::string>());
  return std::make_shared<Revision>(Revision{
      .version = saved.at("version"),
      .first_sample = saved.at("first_sample"),
      .cause = static_cast<Revision::Cause>((cause - cause_names.begin()) % cause_names.size()),
      .parameters = std::make_shared<Parameters>(std::move(parameters))});
}

}  // namespace

nlohmann::json save_tuning(const Tuning& tuning) {
  return {{"sample_rate", tuning.sample_rate},
          {"center_frequency", tuning.center_frequency},
          {"lower_sideband", tuning.lower_sideband},
          {"format", SampleFormat{tuning.scalar}.name()}};
}

// The first release had no format here, since it widened all numbers to 16 bits.
Tuning load_tuning(const nlohmann::json& saved) {
  return {saved.at("sample_rate"), saved.at("center_frequency"), saved.at("lower_sideband"),
          find_sample_format(saved.value("format", "ci16_be")).value().scalar};
}

SavedGraph::SavedGraph(const StreamConfig& stream, GraphRemainder its_remainder,
                       StreamVersions its_versions)
    : remainder(std::move(its_remainder)),
      versions(std::move(its_versions)),
      digests(digests_of(stream)) {}

std::vector<std::uint8_t> SavedGraph::save() const {
  Saved saved{{"next_sample", versions.next_sample},
              {"next_results", remainder.next_results},
              {"digests", digests},
              {"carried", Saved::object()},
              {"versions", Saved::object()},
              {"revisions", Saved::array()},
              {"tables", Saved::array()}};
  for (const auto& [name, product] : remainder.carried)
    saved["carried"][name] = save_carried(product);
  for (const auto& [name, own] : remainder.versions)
    saved["versions"][name] = {own.frame, own.result};
  std::vector<Values> tables;
  for (const RevisionPointer& revision : versions.revisions)
    saved["revisions"].push_back(save_revision(*revision, tables));
  for (const Values& table : tables) saved["tables"].push_back(to_binary(*table));
  return Saved::to_cbor(saved);
}

SavedGraph SavedGraph::load(std::span<const std::byte> bytes) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const Saved saved = Saved::from_cbor(first, first + bytes.size());
  SavedGraph graph;
  graph.versions.next_sample = saved.at("next_sample");
  saved.at("next_results").get_to(graph.remainder.next_results);
  saved.at("digests").get_to(graph.digests);
  for (const auto& [name, product] : saved.at("carried").items())
    graph.remainder.carried[name] = load_carried(product);
  for (const auto& [name, own] : saved.at("versions").items())
    graph.remainder.versions[name] = {own.at(0), own.at(1)};
  std::vector<Values> tables;
  for (const Saved& table : saved.at("tables")) tables.push_back(share(from_binary<double>(table)));
  for (const Saved& revision : saved.at("revisions"))
    graph.versions.revisions.push_back(load_revision(revision, tables));
  return graph;
}

Kept SavedGraph::same_in(const StreamConfig& stream) const {
  Kept same;
  for (const auto& [name, digest] : digests_of(stream)) {
    if (digests.contains(name) && digests.at(name) == digest) same.insert(name);
  }
  return same;
}

}  // namespace spectrad
