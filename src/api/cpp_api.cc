// Implements hone/hone.hpp, except what graph_plan_api.cc has.
#include "api/access.h"
#include "api/guard.h"
#include "base/fail.h"
#include "hone/hone.hpp"
#include "hone/watch.hpp"
#include "ops/text.h"
#include "plan/planning.h"

namespace hone {

using impl::Access;
using impl::guarded;

namespace {

const std::string kGraphTag = "graph";

Plan plan_for(const Context& context, const Problem& problem, std::string_view options, const Plan* like) {
  return guarded([&] {
    const auto& state = Access::state(context);
    const impl::Plan* model = like != nullptr ? &Access::state(*like).of_problem("'like'") : nullptr;
    return Access::wrap(
        {impl::make_plan(state, impl::parse_problem(problem.text()), impl::plan_options(state->options, options),
                         {.interrupted = Watch::current()}, model)
             .plan});
  });
}

}  // namespace

Context::Context(std::string_view options)
    : state_(guarded([&] { return std::make_shared<impl::Context>(options); })) {}

Context::Context(std::string_view options, void* queue)
    : state_(guarded([&] { return std::make_shared<impl::Context>(options, queue); })) {}

void* Context::queue() const { return state_->device->queue(); }

void Context::sync() const {
  guarded([&] { state_->usable_device().synchronize(); });
}

Buffer::Buffer(const Context& context, size_t bytes)
    : memory_(guarded([&] { return Access::device(context).allocate(bytes); }), Release{context}), size_(bytes) {}

void Buffer::Release::operator()(void* memory) const { Access::release(context, memory); }

void Buffer::upload(const void* from) {
  guarded([&] { Access::device(memory_.get_deleter().context).upload({data()}, from, size_); });
}

void Buffer::download(void* to) const {
  guarded([&] { Access::device(memory_.get_deleter().context).download(to, {data()}, size_); });
}

VariantPack::VariantPack(std::initializer_list<Binding> bindings, void* workspace)
    : VariantPack(std::span(bindings.begin(), bindings.size()), workspace) {}

VariantPack::VariantPack(std::span<const Binding> bindings, void* workspace) : workspace_(workspace) {
  guarded([&] { bindings_.reserve(bindings.size()); });
  for (const Binding& binding : bindings)
    bindings_.push_back({binding.uid, const_cast<void*>(binding.data), binding.offset});
}

VariantPack::VariantPack(std::span<const int64_t> uids, std::span<void* const> pointers, void* workspace)
    : workspace_(workspace) {
  guarded([&] {
    if (uids.size() != pointers.size()) {
      impl::invalid("there are {} uids and {} pointers: {}", uids.size(), pointers.size(),
                    uids.size() > pointers.size() ? impl::tensor_text(uids[pointers.size()]) + " has no pointer"
                                                  : "a pointer has no uid");
    }
    for (size_t i = 0; i < uids.size(); ++i) bindings_.push_back({uids[i], pointers[i], 0});
  });
}

std::string VariantPack::describe() const {
  std::string text;
  for (const auto& [id, data, offset] : bindings_) {
    text += fmt::format("{}={}{} ", impl::uid_name(id).empty() ? std::to_string(id) : std::string(impl::uid_name(id)),
                        data, offset != 0 ? fmt::format("+{}", offset) : "");
  }
  return text + fmt::format("workspace={}", workspace_);
}

Plan::Plan(const Context& context, const Problem& problem, std::string_view options)
    : Plan(plan_for(context, problem, options, nullptr)) {}
Plan::Plan(const Context& context, const Problem& problem, std::string_view options, const Plan& like)
    : Plan(plan_for(context, problem, options, &like)) {}
Plan::Plan(std::unique_ptr<impl::AnyPlan> state) : state_(std::move(state)) {}
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

const std::string& Plan::tag() const {
  const auto* single = std::get_if<impl::Plan>(&state_->plan);
  return single != nullptr ? single->measurement().tag : kGraphTag;
}

const std::string& Plan::describe() const {
  return std::visit([](const auto& own) -> const std::string& { return own.description(); }, state_->plan);
}

double Plan::seconds() const {
  const auto* single = std::get_if<impl::Plan>(&state_->plan);
  return single != nullptr ? single->measurement().seconds : std::get<impl::GraphPlan>(state_->plan).seconds();
}

size_t Plan::workspace_size() const {
  return std::visit([](const auto& own) { return own.workspace_size(); }, state_->plan);
}

bool Plan::has_ranges() const {
  const auto* single = std::get_if<impl::Plan>(&state_->plan);
  return single != nullptr ? single->problem().least.has_value() : std::get<impl::GraphPlan>(state_->plan).has_ranges();
}

Problem Plan::problem() const {
  return guarded([&] { return Problem(impl::canonical_text(state_->of_problem("problem()").problem())); });
}

Plan Plan::reshape(std::string_view sizes) const {
  return guarded(
      [&] { return std::visit([&](const auto& own) { return Access::wrap({own.reshape(sizes)}); }, state_->plan); });
}

void Plan::set_constant(int64_t uid, const void* host_data) {
  guarded([&] { std::visit([&](auto& own) { own.set_constant(uid, host_data); }, state_->plan); });
}

bool Plan::share_constant(const Plan& other) {
  constexpr std::string_view kUse = "share_constant()";
  return guarded([&] { return state_->of_problem(kUse).share_constant(other.state_->of_problem(kUse)); });
}

size_t Plan::constant_size() const {
  return std::visit([](const auto& own) { return own.constant_size(); }, state_->plan);
}

void Plan::execute(const VariantPack& pack, void* queue) const {
  guarded([&] { state_->execute(Access::bindings(pack), Access::workspace(pack), queue); });
}

Plan widen(const Context& context, const Problem& ranged, std::string_view options, const Plan& like) {
  return guarded([&] {
    const auto& state = Access::state(context);
    impl::Options untuned = impl::plan_options(state->options, options);
    untuned.mode = impl::Mode::heuristic;
    const impl::Plan& model = Access::state(like).of_problem("widen()");
    return Access::wrap({impl::make_plan(state, impl::parse_problem(ranged.text()), untuned, {}, &model).plan});
  });
}

std::vector<Plan> make_plans(const Context& context, std::span<const Workload> workloads, std::string_view options,
                             const std::function<void(size_t)>& on_step) {
  return guarded([&] {
    const auto& state = Access::state(context);
    std::vector<impl::Problem> problems;
    for (const auto& [problem, count] : workloads)
      problems.push_back(impl::parse_problem(fmt::format("{} count={}", problem.text(), count)));
    const impl::Options parsed = impl::plan_options(state->options, options);
    const auto surround = [&](size_t index, const impl::Hooks& hooks, const impl::PlanningStep& step) {
      if (on_step) on_step(index);
      step(hooks);
    };
    auto found = impl::make_plans(state, problems, parsed, {.interrupted = Watch::current()}, surround);
    std::vector<Plan> plans;
    plans.reserve(problems.size());
    for (size_t i = 0; i < problems.size(); ++i) {
      plans.push_back(
          Access::wrap({found[i] ? std::move(*found[i]) : impl::plan_after_interrupt(state, problems[i], parsed)}));
    }
    return plans;
  });
}

Ranking find(const Context& context, const Problem& problem, const FindOptions& options) {
  return guarded([&] {
    impl::Hooks hooks{.interrupted = Watch::current()};
    if (options.accept) {
      hooks.predicate = [&](const std::string& tag, impl::Notes notes, size_t workspace) {
        return options.accept({tag, impl::Word{"notes", impl::notes_text(notes)}.list(), workspace});
      };
    }
    impl::Launch callers;
    if (options.time_on != nullptr) {
      const impl::BindingRules rules(impl::parse_problem(problem.text()), Access::device(context));
      callers = rules.resolve(Access::bindings(*options.time_on), nullptr, 0);
      hooks.callers_tensors = &callers;
    }
    const auto& state = Access::state(context);
    impl::Planner planner(state, impl::parse_problem(problem.text()),
                          impl::plan_options(state->options, options.options), hooks);
    Ranking ranking;
    const std::vector<impl::Measurement> results = planner.find();
    for (const impl::Measurement& result : results) {
      if (result.ok()) ranking.plans.push_back(Access::wrap({planner.plan_of(result)}));
      if (result.failed()) ranking.failures.push_back({result.tag, std::string(name(result.outcome)), result.message});
    }
    if (ranking.plans.empty()) planner.give_up(results);
    return ranking;
  });
}

}  // namespace hone
