#include "pipeline/graph/pass_graph.hpp"

#include <algorithm>
#include <span>

#include "pipeline/graph/overflow_bound.hpp"
#include "pipeline/graph/program_builder.hpp"
#include "pipeline/graph/underflow_checks.hpp"

namespace spectrad {
namespace {

using Products = std::vector<Count>;

// Sweeps alone are cheaper to do again than to write to memory and read back.
bool is_worth_sharing(std::span<const Step> steps) {
  return std::ranges::any_of(steps, [](const Step& step) {
    return std::holds_alternative<step::Transform>(step) || std::holds_alternative<Routine>(step) ||
           std::holds_alternative<UserKernel>(step);
  });
}

// Sorts the products into groups of those that are alike, and keeps their order.
template <class Alike>
std::vector<Products> grouped(const Products& products, Alike are_alike) {
  std::vector<Products> groups;
  for (const Count product : products) {
    const auto group = std::ranges::find_if(
        groups, [&](const Products& each) { return are_alike(each.front(), product); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(product);
  }
  return groups;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(PassGraph& graph) : graph_(graph), plans_(graph.plan.products) {}

  void build() {
    Products whole;
    for (Count product = 0; product < std::ssize(plans_); ++product) {
      const ProductPlan& plan = plans_[product];
      ProductPasses& own = graph_.products.emplace_back();
      if (plan.reduces() && !plan.in_slabs())
        own.per_result = numbered(build_program(plan.per_result));
      for (const Round& round : plan.rounds) own.rounds.push_back(numbered(round.program));
      own.marks_index = graph_.pass_count++;
      if (plan.weights) add_weights(plan, own);
      own.can_overflow = can_overflow(graph_.plan, plan);
      if (!plan.in_slabs()) whole.push_back(product);
    }
    const auto read_alike = [this](Count one, Count other) {
      const auto reading = [](const ProductPlan& plan) {
        return std::tie(plan.footprint, plan.precision, plan.may_fuse, plan.per_frame.input);
      };
      return reading(plans_[one]) == reading(plans_[other]);
    };
    for (const Products& group : grouped(whole, read_alike))
      add_branches(group, plans_[group.front()].per_frame.input, 0, 0, graph_.roots);
    graph_.root_of.resize(plans_.size(), -1);
    for (Count root = 0; root < std::ssize(graph_.roots); ++root) {
      for (const Count product : graph_.roots[root].products) graph_.root_of[product] = root;
    }
  }

 private:
  const std::vector<Step>& steps_of(Count product) const { return plans_[product].per_frame.steps; }

  void add_weights(const ProductPlan& plan, ProductPasses& own) {
    if (const std::optional<Recipe>& recipe = plan.weights->per_frame)
      own.frame_weights = with_fusions(build_program(*recipe), plan, true, Reduction::none);
    if (const std::optional<Recipe>& recipe = plan.weights->per_result)
      own.result_weights = numbered(build_program(*recipe));
    // Integers have no NaN, so the sweep that stores them settles their weights.
    if (plan.integer_bytes == 0)
      own.settles_weights = settle_weights(plan.result, plan.result_weights().has_value());
    own.settling_index = graph_.pass_count++;
  }

  bool agree_at(Count step, Count one, Count other) const {
    const auto sharable = [this](Count product) {
      return std::ssize(steps_of(product)) - (plans_[product].folds_as_it_goes() ? 1 : 0);
    };
    return step < std::min(sharable(one), sharable(other)) &&
           steps_of(one)[step] == steps_of(other)[step];
  }

  // The steps of the products before `first` are done, and have left `input`. From there to `end`,
  // they are known to be the same.
  void add_branches(const Products& products, const Form& input, Count first, Count end,
                    std::vector<Branch>& branches) {
    const Count leader = products.front();
    const ProductPlan& plan = plans_[leader];
    const Range rest{first, std::ssize(steps_of(leader)) - first};
    // A sweep cannot fold pairs, so those are written as for sharing, and a branch only folds them.
    const bool folds_pairs = plan.weights && plan.reduces() && !plan.folds_as_it_goes();
    if (products.size() == 1 && !(folds_pairs && rest.count > 0)) {
      PlannedPass& last =
          branches.emplace_back(branch_of(products, input, rest, plan.reduction)).passes.back();
      if (plan.folds_as_it_goes() && last.sweep.crosses) {
        const auto& pairs = std::get<step::Pairs>(plan.per_frame.steps.back());
        last.correlation = {pairs.channels.inputs, last.sweep.elements(), pairs.of_bytes};
      }
      return;
    }
    while (std::ranges::all_of(products, [&](Count each) { return agree_at(end, leader, each); }))
      ++end;
    const std::vector<Products> groups =
        grouped(products, [&](Count one, Count other) { return agree_at(end, one, other); });
    if (!is_worth_sharing(std::span(steps_of(leader)).subspan(first, end - first))) {
      for (const Products& group : groups) add_branches(group, input, first, end, branches);
      return;
    }
    Branch shared = branch_of(products, input, {first, end - first}, Reduction::none);
    Form output = shared.passes.back().output;
    if (shared.passes.back().is_copy()) {
      output.hop = shared.passes.back().source.hop;
      shared.passes.pop_back();
      shared.passes.back().fusion = without_ending(shared.passes.back().fusion);
    }
    for (const Products& group : groups) add_branches(group, output, end, end, shared.branches);
    branches.push_back(std::move(shared));
  }

  Branch branch_of(const Products& products, const Form& input, Range steps, Reduction reduction) {
    const ProductPlan& plan = plans_[products.front()];
    const auto first = plan.per_frame.steps.begin() + steps.first;
    const bool is_root = steps.first == 0;
    const Program program =
        build_program({input, {first, first + steps.count}}, {.has_dense_input = !is_root});
    Branch branch{products, steps, with_fusions(program, plan, is_root, reduction)};
    branch.only_folds = !is_root && reduction != Reduction::none && input.hop == 0 &&
                        program.size() == 1 && program.front().is_copy();
    return branch;
  }

  Passes with_fusions(const Program& program, const ProductPlan& plan, bool is_root,
                      Reduction reduction) {
    Passes passes = numbered(program);
    for (std::size_t index = 0; index < program.size(); ++index) {
      if (!program[index].transforms()) continue;
      PlannedPass& pass = passes[index];
      const FusionPlace place{plan, is_root && index == 0 ? &graph_.plan : nullptr, reduction};
      pass.why_not_fused = why_not_fused(program[index], place);
      if (pass.why_not_fused.empty()) pass.fusion = fuse(std::span(program).subspan(index), place);
    }
    return passes;
  }

  // The copy that a fused kernel would have taken in is gone.
  static std::optional<Fusion> without_ending(std::optional<Fusion> fusion) {
    if (fusion) fusion->give_up_ending();
    return fusion;
  }

  Passes numbered(const Program& program) {
    Passes passes;
    for (const Pass& pass : program) passes.push_back({pass, graph_.pass_count++});
    return passes;
  }

  PassGraph& graph_;
  const std::vector<ProductPlan>& plans_;
};

// This comes after the checks for underflow, which can change a fusion, or need the values that a
// down-converter writes.
void fuse_downconverters(const PassGraph& graph, Branch& branch, bool is_root) {
  const ProductPlan& plan = graph.plan.products[branch.products.front()];
  for (std::size_t index = 0; index + 1 < branch.passes.size(); ++index) {
    PlannedPass& pass = branch.passes[index];
    const PlannedPass& next = branch.passes[index + 1];
    if (!pass.routine || !pass.routine->downconverts) continue;
    if (!next.fusion || next.source != pass.output || next.underflow.is_possible()) continue;
    const FusionPlace place{plan, is_root && index == 0 ? &graph.plan : nullptr, plan.reduction};
    pass.why_not_fused = why_not_fused(pass, place);
    if (pass.why_not_fused.empty()) pass.fusion = fuse_downconverter(pass, *next.fusion, place);
  }
  for (Branch& later : branch.branches) fuse_downconverters(graph, later, false);
}

// The table without its numbers. Its size on the device is left in their place.
void strip(DeviceTable& table) {
  if (table) table.values = share({static_cast<double>(table.device_bytes(Precision::dual))});
}

void strip(Routine& routine) {
  std::ranges::fill(routine.arguments, std::byte{});
  routine.gain = 1;
  for (DeviceTable& table : routine.tables) strip(table);
}

Pass stripped(Pass pass) {
  for (DeviceTable& table : pass.tables) strip(table);
  for (Operation& operation : pass.sweep.operations) operation.factor = operation.offset = 0;
  if (pass.routine) strip(*pass.routine);
  if (pass.kernel) {
    std::ranges::fill(pass.kernel->parameter_values, 0);
    pass.kernel->line = 0;
  }
  return pass;
}

// Without its steps and rounds, for which its passes stand.
ProductPlan stripped(ProductPlan plan) {
  plan.per_frame.steps.clear();
  plan.per_result.steps.clear();
  if (plan.weights) plan.weights.emplace();
  for (Round& round : plan.rounds) round.program.clear();
  if (plan.marks) strip(plan.marks->routine);
  return plan;
}

auto outline_of(const PassGraph& graph) {
  std::vector<std::tuple<Count, Pass, std::optional<Fusion>>> passes;
  graph.for_each_pass([&passes](const PlannedPass& pass, const ProductPlan& /*unused*/) {
    passes.emplace_back(pass.index, stripped(pass), pass.fusion);
  });
  RingPlan plan = graph.plan;
  std::ranges::fill(plan.gains, 0);
  for (ProductPlan& product : plan.products) product = stripped(std::move(product));
  return std::tuple(std::move(passes), std::move(plan), graph.root_of);
}

}  // namespace

PassGraph::PassGraph(RingPlan its_plan)
    : plan(std::move(its_plan)),
      gains{share(plan.gains), DeviceTable::Storage::dual},
      levels{plan.levels.empty() ? nullptr : share(plan.levels), DeviceTable::Storage::dual} {
  GraphBuilder(*this).build();
  plan_underflow_checks(*this);
  for (Branch& root : roots) fuse_downconverters(*this, root, true);
}

void PassGraph::for_each_pass(
    const std::function<void(const PlannedPass&, const ProductPlan&)>& visit) const {
  const auto visit_all = [&](const Passes& passes, Count product) {
    for (const PlannedPass& pass : passes) visit(pass, plan.products[product]);
  };
  std::vector<const Branch*> waiting;
  waiting.reserve(roots.size());
  for (const Branch& root : roots) waiting.push_back(&root);
  for (std::size_t next = 0; next < waiting.size(); ++next) {
    const Branch& branch = *waiting[next];
    visit_all(branch.passes, branch.products.front());
    for (const Branch& later : branch.branches) waiting.push_back(&later);
  }
  for (Count product = 0; product < std::ssize(products); ++product) {
    const ProductPasses& own = products[product];
    for (const Passes* passes : {&own.per_result, &own.frame_weights, &own.result_weights})
      visit_all(*passes, product);
    for (const Passes& round : own.rounds) visit_all(round, product);
  }
}

bool PassGraph::has_structure_of(const PassGraph& other) const {
  return outline_of(*this) == outline_of(other);
}

}  // namespace spectrad
