#include "tune/measure/builder.h"

#include "base/cancellation.h"
#include "base/parallel.h"
#include "base/stopwatch.h"

namespace hone::impl {

bool attempt(Measurement& result, Outcome failure, const std::function<void()>& action) {
  std::string message;
  try {
    action();
    return true;
  } catch (const BuilderFailure&) {
    throw;
  } catch (const CandidateFailure& error) {
    message = error.what();
    failure = error.outcome();
  } catch (const std::bad_alloc&) {
    message = kLackOfMemory;
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {
    message = "threw something that is no std::exception";
  }
  if (const Cancellation* cancellation = Cancellation::current()) cancellation->pass_on();
  result.outcome = failure;
  result.message = std::move(message);
  result.seconds = 0;
  return false;
}

Entry Builder::try_build(const std::string& tag) {
  Entry entry{{.tag = tag}};
  const Stopwatch watch;
  if (attempt(entry.result, Outcome::build_failed, [&] { entry.runner = build(tag); })) {
    entry.result.notes = entry.runner->notes;
    entry.result.workspace = entry.runner->workspace;
  }
  entry.result.build_seconds = watch.seconds();
  return entry;
}

std::vector<Entry> Builder::build_all(std::span<const std::string> tags, int threads) {
  std::vector<Entry> entries(tags.size());
  in_parallel(threads, std::ssize(tags), [&](int64_t i) { entries[i] = try_build(tags[i]); });
  return entries;
}

}  // namespace hone::impl
