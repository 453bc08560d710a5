#include "plan/plan.h"

#include "problem/fail.h"

namespace hone::impl {

Plan::Plan(std::shared_ptr<Context> context, const Problem& problem, const Built& built, Measurement measurement,
           Source source)
    : context_(std::move(context)),
      problem_(problem),
      kernel_(built.kernel),
      measurement_(std::move(measurement)),
      source_(source),
      rules_(problem, *context_->device) {
  Measurement& m = measurement_;
  m.workspace = kernel_->workspace_size();
  m.notes = built.engine->notes;
  description_ = fmt::format("{} source={}", m.tag, name(source));
  if (m.seconds > 0) description_ += fmt::format(" seconds={:.4g} error={:.2g}", m.seconds, m.error);
  description_ += fmt::format(" workspace={}", m.workspace);
  if (m.notes != 0) description_ += " notes=" + notes_text(m.notes);
}

void Plan::set_constant(int64_t id, const void* host_data) {
  if (id != uid::b || !problem_.const_b) {
    invalid("{} is no constant of this problem: only B can be one, with const=b", tensor_text(id));
  }
  if (host_data == nullptr && tensor_of(problem_, id).bytes() > 0)
    invalid("the data for the constant {} is null", tensor_text(id));
  constant_ = pack_constant(*context_->device, *kernel_, host_data);
}

void Plan::execute(std::span<const hone_binding> bindings, void* workspace, void* queue) const {
  Launch launch = rules_.resolve(bindings, workspace, workspace_size());
  if (problem_.const_b) {
    if (constant_.data() == nullptr) invalid("the constant {} was never set", tensor_text(uid::b));
    launch.tensors[uid::b] = {constant_.data()};
  }
  launch.queue = queue;
  kernel_->run(launch);
}

}  // namespace hone::impl
