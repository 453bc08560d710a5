// hone.h. Exceptions become status codes here, and nowhere else.
#include "api/guard.h"
#include "engine/log.h"
#include "hone/hone.h"
#include "plan/planner.h"
#include "problem/fail.h"
#include "problem/text.h"

using namespace hone::impl;  // NOLINT(google-build-using-namespace): the C functions cannot be inside it.

struct hone_context {
  std::shared_ptr<Context> state;
};

struct hone_plan {
  Plan state;
};

namespace {

thread_local std::string last_error;

template <class Action>
hone_status status_of(const Action& action) noexcept {
  try {
    guarded(action);
    return HONE_OK;
  } catch (const hone::Error& error) {
    last_error = error.what();
    return static_cast<hone_status>(error.code());
  } catch (...) {
    last_error = "a callback threw an exception";
    return HONE_INTERNAL_ERROR;
  }
}

template <class T>
T* needed(T* pointer, std::string_view what) {
  if (pointer == nullptr) invalid("the argument '{}' is null", what);
  return pointer;
}

const Device& device_of(hone_context* context) { return *needed(context, "context")->state->device; }

std::string_view or_none(const char* options) { return options != nullptr ? options : ""; }

}  // namespace

hone_status hone_context_create(const char* options, hone_context** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    *out = new hone_context{std::make_shared<Context>(or_none(options))};
  });
}

hone_status hone_context_sync(hone_context* context) {
  return status_of([&] { device_of(context).synchronize(); });
}

void hone_context_destroy(hone_context* context) { delete context; }

hone_status hone_malloc(hone_context* context, size_t bytes, void** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    *out = device_of(context).allocate(bytes);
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
  if (context != nullptr && memory != nullptr) context->state->device->release(memory);
}

hone_status hone_plan_create(hone_context* context, const char* problem, const char* options, hone_plan** out) {
  return status_of([&] {
    *needed(out, "out") = nullptr;
    const std::shared_ptr<Context>& state = needed(context, "context")->state;
    *out = new hone_plan{
        Planner(state, parse_problem(needed(problem, "problem")), plan_options(state->options, or_none(options)))
            .plan()};
  });
}

const char* hone_plan_describe(const hone_plan* plan) {
  return plan != nullptr ? plan->state.description().c_str() : "";
}

hone_status hone_plan_set_constant(hone_plan* plan, int64_t uid, const void* host_data) {
  return status_of([&] { needed(plan, "plan")->state.set_constant(uid, host_data); });
}

size_t hone_plan_workspace_size(const hone_plan* plan) { return plan != nullptr ? plan->state.workspace_size() : 0; }

hone_status hone_plan_execute(const hone_plan* plan, const hone_binding* bindings, size_t count, void* workspace) {
  return hone_plan_execute_on(plan, bindings, count, workspace, nullptr);
}

hone_status hone_plan_execute_on(const hone_plan* plan, const hone_binding* bindings, size_t count, void* workspace,
                                 void* queue) {
  return status_of([&] {
    needed(plan, "plan")->state.execute({count > 0 ? needed(bindings, "bindings") : bindings, count}, workspace, queue);
  });
}

void hone_plan_destroy(hone_plan* plan) { delete plan; }

void hone_set_log_callback(void (*callback)(void* user, int is_warning, const char* message), void* user) {
  if (callback == nullptr) return set_log_sink({});
  set_log_sink([=](LogLevel level, const std::string& message) {
    callback(user, level == LogLevel::warning ? 1 : 0, message.c_str());
  });
}

const char* hone_last_error() { return last_error.c_str(); }

const char* hone_version() { return HONE_VERSION; }
