#include "plan/graph/inheritance.h"

#include <string>
#include <unordered_map>

#include "base/digest.h"
#include "base/fail.h"

namespace hone::impl {
namespace {

std::string place_text(const View& view) {
  return fmt::format("{} {} [{}] [{}]", name(view.type), view.offset.text(), shape_text(view.shape),
                     shape_text(view.strides));
}

// For each constant buffer, a digest of all that decides its elements.
std::vector<std::string> recipes_of(const Graph& graph, const Schedule& schedule) {
  std::vector<std::string> recipes(schedule.buffers.size());
  for (BufferId id = 0; id < recipes.size(); ++id) {
    const ScheduledBuffer& buffer = schedule.buffers[id];
    if (buffer.kind == ScheduledBuffer::Kind::given) recipes[id] = "given " + graph.find_port(buffer.uid)->name;
    if (buffer.kind == ScheduledBuffer::Kind::literal)
      recipes[id] = digest_of({reinterpret_cast<const char*>(buffer.contents.data()), buffer.contents.size()});
  }
  for (const ScheduledStep& step : schedule.folding) {
    std::string& recipe = recipes[step.output.view.buffer];
    // A copy has no attributes, and is named after its reader, which may be fused otherwise.
    const std::string_view node = step.label.operations == "copy" ? std::string_view() : step.label.name;
    std::string text = fmt::format("{}\n{}\n{}\n{}", recipe, step.label.operations, node, place_text(step.output.view));
    for (const auto& [id, view] : step.inputs) text += fmt::format("\n{}\n{}", recipes[view.buffer], place_text(view));
    recipe = digest_of(text);
  }
  return recipes;
}

std::string packing_text(const std::vector<std::string>& recipes, const View& view) {
  return recipes[view.buffer] + '\n' + place_text(view);
}

}  // namespace

Inheritance::Inheritance(const Graph& graph, const Schedule& schedule, const Graph& parent_graph,
                         const Schedule& parent)
    : buffers(schedule.buffers.size()) {
  const std::vector<std::string> own = recipes_of(graph, schedule), theirs = recipes_of(parent_graph, parent);
  std::unordered_map<std::string, BufferId> by_recipe;
  for (BufferId id = 0; id < theirs.size(); ++id) {
    if (parent.buffers[id].is_constant()) by_recipe[theirs[id]] = id;
  }
  for (BufferId id = 0; id < own.size(); ++id) {
    const auto found = by_recipe.find(own[id]);
    if (found != by_recipe.end() && parent.buffers[found->second].bytes == schedule.buffers[id].bytes &&
        schedule.buffers[id].is_constant())
      buffers[id] = found->second;
  }
  std::unordered_map<std::string, std::vector<size_t>> by_packing;
  for (size_t step = 0; step < parent.steps.size(); ++step) {
    if (const View* view = parent.steps[step].packed()) by_packing[packing_text(theirs, *view)].push_back(step);
  }
  const auto match = [&](const ScheduledStep& step) {
    const View& view = std::ranges::find(step.inputs, uid::b, &StepOperand::uid)->view;
    for (const size_t packer : by_packing[packing_text(own, view)]) packings.emplace_back(&step, packer);
  };
  for (const ScheduledStep& step : schedule.steps) {
    if (step.packs_b) match(step);
  }
  for (const ScheduledStep& step : schedule.folding) {
    if (step.is_problem()) match(step);
  }
}

}  // namespace hone::impl
