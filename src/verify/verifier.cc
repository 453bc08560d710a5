#include "verify/verifier.h"

#include "base/fail.h"
#include "base/log.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

// A trial holds its inputs, its outputs, and the expected outputs.
int64_t bytes_of_a_trial(const Problem& problem) {
  int64_t bytes = 0;
  for (const TensorEntry& entry : tensors_of(problem))
    bytes += entry.tensor.bytes() * (entry.role == Role::output ? 2 : 1);
  return bytes;
}

bool is_vouched_for(const EngineInfo& engine) { return engine.exact && !engine.vendor; }

}  // namespace

Verifier::Verifier(const Device& device, const Problem& problem, Cache* hashes)
    : device_(device), problem_(problem), hashes_(hashes) {
  require_memory(device, 2 * bytes_of_a_trial(problem), "checking its candidates");
  if (info_wanted() && Miniature::is_worthwhile(problem))
    log_info(fmt::format("{}: every output is checked, on inputs that repeat those of {}", canonical_text(problem),
                         canonical_text(Miniature(problem, 0).problem())));
  for (const DataKind kind : {DataKind::real, DataKind::whole})
    trials_.try_emplace(kind, device, problem, kind, hashes);
}

// The trial of real data is the first, and always stays, as kernels are timed on its tensors.
void Verifier::keep_trials(size_t count) {
  while (trials_.size() > count) trials_.erase(std::prev(trials_.end()));
}

void Verifier::allocate(size_t least_trials, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() != Status::out_of_memory || trials_.size() <= least_trials) throw;
    keep_trials(least_trials);
    action();
  }
}

// A host overcommits memory, so an allocation would not fail in time. Trials are dropped well before memory is full.
bool Verifier::has_room_for_all_trials() const {
  return 8 * double(bytes_of_a_trial(problem_)) <= double(device_.memory_size());
}

Trial& Verifier::trial(DataKind kind) {
  if (trials_.contains(kind)) return trials_.at(kind);
  if (!has_room_for_all_trials()) keep_trials(1);
  try {
    allocate(1, [&] { trials_.try_emplace(kind, device_, problem_, kind, hashes_); });
  } catch (const Error& error) {
    if (error.code() == Status::out_of_memory) throw std::bad_alloc();  // An Error would be held against the candidate.
    throw;
  }
  return trials_.at(kind);
}

// A workspace must leave room for two trials, or no kernel could be checked while it is held.
Guarded& Verifier::workspace_for(const Kernel& kernel) {
  if (!workspace_ || workspace_->capacity() < kernel.workspace_size())
    allocate(2, [&] { workspace_.emplace(device_, kernel.workspace_size()); });
  return *workspace_;
}

void Verifier::prepare_for(const EngineInfo& engine) {
  for (auto& [kind, each] : trials_) each.prepare();
  if (is_vouched_for(engine) || !has_room_for_all_trials()) return;
  for (const DataKind kind : {DataKind::skewed, DataKind::extreme}) {
    if (TestData::suits(problem_, kind)) trial(kind).prepare();
  }
}

Verdict Verifier::judge(DataKind kind, const Kernel& kernel, Match match, Notes notes) {
  Guarded& workspace = workspace_for(kernel);  // This comes first, because it may drop trials.
  return trial(kind).judge(kernel, match, workspace, notes);
}

Verdict Verifier::check_on_ordinary_data(const Kernel& kernel, bool exact_kernel, Notes notes) {
  const Match match = exact_kernel ? Match::exact : Match::bounded;
  Verdict real = judge(DataKind::real, kernel, match, notes);
  if (!real.right()) return real;
  Verdict whole = judge(DataKind::whole, kernel, match, notes);
  whole.error = real.error;
  return whole;
}

Verdict Verifier::check_fully(const Kernel& kernel, bool exact_kernel, Notes notes) {
  Verdict verdict = check_on_ordinary_data(kernel, exact_kernel, notes);
  const double error = verdict.error;
  const auto also = [&](DataKind kind, Match match) {
    if (verdict.right() && TestData::suits(problem_, kind)) verdict = judge(kind, kernel, match, notes);
  };
  if ((notes & kFastMath) == 0) also(DataKind::skewed, Match::bounded);
  if ((notes & kLosesNan) == 0) also(DataKind::extreme, (notes & kFastMath) != 0 ? Match::nan_kept : Match::bounded);
  verdict.error = error;
  return verdict;
}

Verdict Verifier::check(const Kernel& kernel, const EngineInfo& engine, Notes notes) {
  return is_vouched_for(engine) ? check_on_ordinary_data(kernel, true, notes)
                                : check_fully(kernel, engine.exact, notes);
}

}  // namespace hone::impl
