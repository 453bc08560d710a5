// Implements hone/hone.h.
#include <pthread.h>

#include <cstring>
#include <map>

#include "api/access.h"
#include "api/c_boundary.h"
#include "base/fail.h"
#include "base/log.h"
#include "hone/hone.h"
#include "hone/opencl.hpp"
#include "hone/watch.hpp"
#include "ops/graph/text.h"
#include "ops/text.h"
#include "plan/planning.h"

using namespace hone::impl;  // NOLINT(google-build-using-namespace): the C functions cannot be inside it.

namespace {

thread_local const char* last_error = "";

// The context of each block from hone_malloc(), so that the block may be freed after the context is destroyed.
class Lenders {
 public:
  void add(void* memory, const hone::Context& context) {
    const std::lock_guard lock(mutex_);
    contexts_.insert_or_assign(memory, context);
  }

  auto remove(void* memory) {
    const std::lock_guard lock(mutex_);
    return contexts_.extract(memory);
  }

 private:
  Mutex mutex_;
  std::map<void*, hone::Context> contexts_;
};

// It is never destroyed: at exit, a driver may be gone before the contexts that a program has left.
Lenders& lenders = *new Lenders;

const Device& device_of(hone_context* context) { return Access::device(needed(context, "context")->handle); }

}  // namespace

// A thread_local string would throw if memory is short, and glibc would abort as it noted the destructor.
void hone::impl::remember_error(const char* message) noexcept {
  static pthread_key_t key;
  static pthread_once_t made = PTHREAD_ONCE_INIT;
  static bool has_key = false;
  pthread_once(&made, [] { has_key = pthread_key_create(&key, std::free) == 0; });
  last_error = "out of memory";
  if (!has_key) return;
  void* earlier = pthread_getspecific(key);
  char* copy = strdup(message);
  if (copy == nullptr || pthread_setspecific(key, copy) != 0) return std::free(copy);
  std::free(earlier);
  last_error = copy;
}

hone_status hone_context_create(const char* options, hone_context** out) {
  return hone_context_create_on(options, nullptr, out);
}

hone_status hone_context_create_on(const char* options, void* queue, hone_context** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    *out = new hone_context{{or_none(options), queue}};
  });
}

void* hone_context_queue(const hone_context* context) { return context != nullptr ? context->handle.queue() : nullptr; }

hone_status hone_context_sync(hone_context* context) {
  return status_of([&] { device_of(context).synchronize(); });
}

void hone_context_destroy(hone_context* context) { delete context; }

hone_status hone_malloc(hone_context* context, size_t bytes, void** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    const auto release = [&](void* block) { Access::release(context->handle, block); };
    std::unique_ptr<void, decltype(release)> memory(device_of(context).allocate(bytes), release);
    lenders.add(memory.get(), context->handle);
    *out = memory.release();
  });
}

hone_status hone_upload(hone_context* context, void* to, const void* from, size_t bytes) {
  return status_of([&] {
    bytes == 0 ? device_of(context).synchronize()
               : device_of(context).upload({needed(to, "to")}, needed(from, "from"), bytes);
  });
}

hone_status hone_download(hone_context* context, void* to, const void* from, size_t bytes) {
  return status_of([&] {
    if (bytes == 0) return device_of(context).synchronize();
    device_of(context).download(needed(to, "to"), {const_cast<void*>(needed(from, "from"))}, bytes);
  });
}

void hone_free(hone_context* context, void* memory) {
  if (const auto lender = lenders.remove(memory)) return Access::release(lender.mapped(), memory);
  if (context != nullptr && memory != nullptr) Access::release(context->handle, memory);
}

hone_status hone_plan_create(hone_context* context, const char* problem, const char* options, hone_plan** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    const hone::Context& handle = needed(context, "context")->handle;
    const std::string_view text = needed(problem, "problem");
    if (is_graph_text(text)) {
      *out = new hone_plan{{handle, hone::Graph(text), or_none(options)}};
      return;
    }
    const std::shared_ptr<Context>& state = Access::state(handle);
    PlanResult made = make_plan(state, parse_problem(text), plan_options(state->options, or_none(options)),
                                {.interrupted = hone::Watch::current()});
    *out = new hone_plan{Access::wrap({std::move(made.plan)})};
  });
}

const char* hone_plan_describe(const hone_plan* plan) { return plan != nullptr ? plan->handle.describe().c_str() : ""; }

hone_status hone_plan_set_constant(hone_plan* plan, int64_t uid, const void* host_data) {
  return status_of([&] { needed(plan, "plan")->handle.set_constant(uid, host_data); });
}

hone_status hone_plan_reshape(const hone_plan* plan, const char* sizes, hone_plan** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    *out = new hone_plan{needed(plan, "plan")->handle.reshape(needed(sizes, "sizes"))};
  });
}

size_t hone_plan_workspace_size(const hone_plan* plan) { return plan != nullptr ? plan->handle.workspace_size() : 0; }

hone_status hone_plan_execute(const hone_plan* plan, const hone_binding* bindings, size_t count, void* workspace) {
  return hone_plan_execute_on(plan, bindings, count, workspace, nullptr);
}

hone_status hone_plan_execute_on(const hone_plan* plan, const hone_binding* bindings, size_t count, void* workspace,
                                 void* queue) {
  return status_of([&] {
    Access::state(needed(plan, "plan")->handle)
        .execute({count > 0 ? needed(bindings, "bindings") : bindings, count}, workspace, queue);
  });
}

void hone_plan_destroy(hone_plan* plan) { delete plan; }

hone_status hone_local_size(hone_context* context, const hone_opencl_launch* launch, const char* options,
                            size_t local[3]) {
  return status_of([&] {
    const auto& [kernel, id, rank, range, ragged, restore, count] = *needed(launch, "launch");
    if (rank > 3) invalid("the rank is {}: expected 1 to 3", rank);
    if (count > 0) needed(restore, "restore");
    const hone::OpenclLaunch own{
        kernel, std::string(or_none(id)), {range, range + rank}, ragged != 0, {restore, restore + count}};
    needed(local, "local");
    std::ranges::copy(hone::local_size(needed(context, "context")->handle, own, or_none(options)), local);
  });
}

hone_status hone_local_sizes_import(hone_context* context, const char* path, int replace) {
  return status_of(
      [&] { hone::import_local_sizes(needed(context, "context")->handle, needed(path, "path"), replace != 0); });
}

hone_status hone_local_sizes_export(hone_context* context, const char* path, int with_header) {
  return status_of(
      [&] { hone::export_local_sizes(needed(context, "context")->handle, needed(path, "path"), with_header != 0); });
}

void hone_set_log_callback(void (*callback)(void* user, int is_warning, const char* message), void* user) {
  if (callback == nullptr) return set_log_sink({});
  set_log_sink([=](LogLevel level, const std::string& message) {
    callback(user, level == LogLevel::warning ? 1 : 0, message.c_str());
  });
}

const char* hone_last_error() { return last_error; }

const char* hone_version() { return HONE_VERSION; }
