/* The C interface of hone. docs/api.md introduces it, and docs/problems.md and docs/options.md describe its texts.
   What hone.hpp says about bindings, threads and fork() holds here too. */
#ifndef HONE_HONE_H
#define HONE_HONE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum {
  HONE_OK,
  HONE_INVALID,     /* The input has no meaning. */
  HONE_UNSUPPORTED, /* It has one, but this build or device cannot serve it. */
  HONE_OUT_OF_MEMORY,
  HONE_NO_PLAN, /* No candidate works, the options permit none, or mode=frozen found none in the store. */
  HONE_DEVICE_ERROR,
  HONE_STORE_ERROR,
  HONE_INTERNAL_ERROR
} hone_status;

enum {
  HONE_UID_A = 1,
  HONE_UID_B = 2,
  HONE_UID_C = 3,
  HONE_UID_D = 4,
  HONE_UID_BIAS = 5,
  HONE_UID_PRE_ACT = 6,
  HONE_UID_REDUCED = 7,
  HONE_UID_SCALE = 8,
  HONE_UID_VALUE = 9,
  HONE_UID_MASK = 10,
  /* For weights that are quantised in groups. */
  HONE_UID_GROUP_SCALE = 11,
  HONE_UID_GROUP_OFFSET = 12
};

typedef struct hone_context hone_context;
typedef struct hone_plan hone_plan;

typedef struct {
  int64_t uid;
  void* data;
  size_t offset; /* In bytes. */
} hone_binding;

/* The `queue` of a CPU plan. `run` calls task(data, i) once for each i below `count`, on any threads and in any order,
   and returns when all have returned. Tasks never wait for each other. */
typedef struct {
  void (*run)(void* self, int64_t count, void (*task)(void* data, int64_t index), void* data);
  void* self;
} hone_parallel_for;

/* Null options mean none. Plans and memory keep what they need of their context, so all may end in any order. */
hone_status hone_context_create(const char* options, hone_context** out);
/* Works on the caller's cl_command_queue or CUstream, and on its device. The option `device` says which kind it is. */
hone_status hone_context_create_on(const char* options, void* queue, hone_context** out);
/* The cl_command_queue or CUstream on which it works; null on the CPU. */
void* hone_context_queue(const hone_context* context);
hone_status hone_context_sync(hone_context* context);
void hone_context_destroy(hone_context* context);

/* Memory of the context's device, aligned to 256 bytes. Both copies wait for queued work and for themselves. */
hone_status hone_malloc(hone_context* context, size_t bytes, void** out);
hone_status hone_upload(hone_context* context, void* to, const void* from, size_t bytes);
hone_status hone_download(hone_context* context, void* to, const void* from, size_t bytes);
void hone_free(hone_context* context, void* memory);

/* `problem` is the text of a problem or of a graph. */
hone_status hone_plan_create(hone_context* context, const char* problem, const char* options, hone_plan** out);
/* The tag, then key=value words. It lives as long as the plan. */
const char* hone_plan_describe(const hone_plan* plan);
/* Copies the data. It may be called again, but not while the plan executes.
   With ranges, it is set on the plan that has them, before or after reshaping, and then holds for every size. */
hone_status hone_plan_set_constant(hone_plan* plan, int64_t uid, const void* host_data);
/* A plan for these sizes ("m=37", "n=4 in=40x56") that shares the packed constants of `plan`, whose problem has ranges.
   It is executed and destroyed like any plan, and may outlive `plan`. Threads may call this at once. */
hone_status hone_plan_reshape(const hone_plan* plan, const char* sizes, hone_plan** out);
/* That of a plan with ranges is enough for every size. With an open end it is 0, and each size states its own. */
size_t hone_plan_workspace_size(const hone_plan* plan);
/* The workspace is aligned to 256 bytes, and may be null if its size is 0. Threads that share a plan need one each. */
hone_status hone_plan_execute(const hone_plan* plan, const hone_binding* bindings, size_t count, void* workspace);
/* `queue` is the caller's cl_command_queue or CUstream, or on the CPU a hone_parallel_for. */
hone_status hone_plan_execute_on(const hone_plan* plan, const hone_binding* bindings, size_t count, void* workspace,
                                 void* queue);
void hone_plan_destroy(hone_plan* plan);

/* A launch of the caller's own OpenCL kernel. hone/opencl.hpp describes the fields and the three functions. */
typedef struct {
  void* kernel;
  const char* id;
  size_t rank;
  size_t range[3];
  int ragged;
  void* const* restore;
  size_t restore_count;
} hone_opencl_launch;

hone_status hone_local_size(hone_context* context, const hone_opencl_launch* launch, const char* options,
                            size_t local[3]);
hone_status hone_local_sizes_import(hone_context* context, const char* path, int replace);
hone_status hone_local_sizes_export(hone_context* context, const char* path, int with_header);

/* Sends the process's warnings, and the lines that $HONE_LOG asks for, to `callback`; null restores standard error. */
void hone_set_log_callback(void (*callback)(void* user, int is_warning, const char* message), void* user);
/* The message of the last call that failed on this thread. */
const char* hone_last_error(void);
const char* hone_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */
#endif
