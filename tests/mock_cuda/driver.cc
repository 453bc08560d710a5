// The driver: one device of compute capability 9.0, whose memory is the host's.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "blocks.h"
#include "mock.h"

using Work = std::vector<std::function<bool()>>;

struct CUctx_st {
} primary;

struct CUgraph_st : mock::Counted {
  Work work;
};

struct CUstream_st : mock::Counted {
  Work waiting;
  CUgraph capture = nullptr;
};

struct CUevent_st : mock::Counted {
  std::optional<std::chrono::steady_clock::time_point> time;
};

struct CUfunc_st {
  mock::Entry* entry = nullptr;  // Null for PTX, which does nothing here.
  mock::ArgumentSizes* sizes = nullptr;
  const unsigned* cluster = nullptr;  // Its blocks, if the kernel states them.
  int shared_limit = 48 << 10;
  CUmodule module = nullptr;
};

struct CUmod_st : mock::Counted {
  int file = -1;
  void* library = nullptr;
  CUfunc_st function;
  std::vector<const char*> variables = {};
};

namespace {

constexpr int kMostShared = 227 << 10;

std::recursive_mutex mutex;
std::map<const char*, size_t, std::greater<>> allocations;
std::set<CUstream> streams;
thread_local int context_depth = 0;

size_t memory_size() { return mock::setting("MOCK_CUDA_MEMORY", int64_t{4} << 30); }

int most_threads() { return int(mock::setting("MOCK_CUDA_THREADS", 512)); }

char* host(CUdeviceptr pointer) { return reinterpret_cast<char*>(pointer); }  // NOLINT(performance-no-int-to-ptr)

CUresult drain(CUstream stream) {
  if (stream->capture != nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  bool sound = true;
  for (const auto& work : std::exchange(stream->waiting, {})) sound = work() && sound;
  return sound ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}

CUresult drain_all() {
  for (CUstream stream : streams) {
    if (const CUresult result = drain(stream); result != CUDA_SUCCESS) return result;
  }
  return CUDA_SUCCESS;
}

}  // namespace

// Opens each function that needs a context.
#define IN_CONTEXT                                           \
  const std::lock_guard lock(mutex);                         \
  if (context_depth == 0) return CUDA_ERROR_INVALID_CONTEXT; \
  if (mock::fails(__func__)) return CUDA_ERROR_OUT_OF_MEMORY

bool mock::has_context() { return context_depth > 0; }

bool mock::is_device_memory(const void* start, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto found = allocations.lower_bound(static_cast<const char*>(start));
  return bytes == 0 ||
         (found != allocations.end() && static_cast<const char*>(start) + bytes <= found->first + found->second);
}

CUresult mock::enqueue(CUstream stream, std::function<bool()> work) {
  IN_CONTEXT;
  if (!streams.contains(stream)) return CUDA_ERROR_INVALID_HANDLE;
  (stream->capture != nullptr ? stream->capture->work : stream->waiting).push_back(std::move(work));
  return CUDA_SUCCESS;
}

extern "C" int mock_live_objects() { return mock::Counted::live + int(allocations.size()) + context_depth; }

CUresult cuInit(unsigned /*Flags*/) { return mock::fails("cuInit") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_NO_DEVICE   ? "CUDA_ERROR_NO_DEVICE"
                                            : "another error";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  return *driverVersion = int(mock::setting("MOCK_CUDA_DRIVER", 13000)), CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int* count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int len, CUdevice /*dev*/) {
  return std::strncpy(name, "A model of a GPU", len), CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*dev*/) { return *bytes = memory_size(), CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  const int capability = int(mock::setting("MOCK_CUDA_CAPABILITY", 90));
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, int(mock::setting("MOCK_CUDA_UNITS", 132))},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kMostShared},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 4096}};
  return values.contains(attrib) ? (*pi = values.at(attrib), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice /*dev*/) {
  return *pctx = &primary, ++mock::Counted::live, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*dev*/) { return --mock::Counted::live, CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext ctx) {
  return ctx == &primary ? (++context_depth, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxPopCurrent(CUcontext* pctx) { return *pctx = &primary, --context_depth, CUDA_SUCCESS; }

CUresult cuStreamCreate(CUstream* phStream, unsigned /*Flags*/) {
  IN_CONTEXT;
  return streams.insert(*phStream = new CUstream_st), CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext* pctx) {
  IN_CONTEXT;
  return *pctx = streams.contains(hStream) ? &primary : nullptr, CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
  IN_CONTEXT;
  return drain(hStream);
}

CUresult cuStreamDestroy(CUstream hStream) {
  IN_CONTEXT;
  drain(hStream);
  return streams.erase(hStream), delete hStream, CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode /*mode*/) {
  return hStream->capture = new CUgraph_st, CUDA_SUCCESS;
}
CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
  return *phGraph = std::exchange(hStream->capture, nullptr), CUDA_SUCCESS;
}
CUresult cuGraphDestroy(CUgraph hGraph) { return delete hGraph, CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) { return cuGraphDestroy(reinterpret_cast<CUgraph>(hGraphExec)); }

CUresult cuGraphInstantiate(CUgraphExec* phGraphExec, CUgraph hGraph, unsigned long long /*flags*/) {
  return *phGraphExec = reinterpret_cast<CUgraphExec>(new CUgraph_st(*hGraph)), CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  for (const auto& work : reinterpret_cast<CUgraph>(hGraphExec)->work) mock::enqueue(hStream, work);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  IN_CONTEXT;
  size_t used = bytesize;
  for (const auto& [start, size] : allocations) used += size;
  if (bytesize == 0 || used > memory_size()) return bytesize == 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_OUT_OF_MEMORY;
  for (CUstream stream : streams) {
    if (stream->capture != nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  void* memory = std::aligned_alloc(256, (bytesize + 255) / 256 * 256);
  allocations[static_cast<char*>(memory)] = bytesize;
  return *dptr = reinterpret_cast<CUdeviceptr>(memory), CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
  IN_CONTEXT;
  drain_all();
  return allocations.erase(host(dptr)) == 1 ? (std::free(host(dptr)), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount, CUstream hStream) {
  if (!mock::is_device_memory(host(dstDevice), ByteCount)) return CUDA_ERROR_INVALID_VALUE;
  return mock::enqueue(hStream, [=] { return std::memcpy(host(dstDevice), srcHost, ByteCount), true; });
}

CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  if (!mock::is_device_memory(host(srcDevice), ByteCount)) return CUDA_ERROR_INVALID_VALUE;
  return mock::enqueue(hStream, [=] { return std::memcpy(dstHost, host(srcDevice), ByteCount), true; });
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream) {
  if (!mock::is_device_memory(host(dstDevice), 4 * N)) return CUDA_ERROR_INVALID_VALUE;
  return mock::enqueue(hStream, [=] { return std::fill_n(reinterpret_cast<unsigned*>(host(dstDevice)), N, ui), true; });
}

// The file stays open for as long as the module, as the loader would take another with its name for the same library.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  IN_CONTEXT;
  const auto* text = static_cast<const char*>(image);
  if (std::strncmp(text, "MODEL", 5) != 0) {
    return std::strstr(text, "\n.version ") != nullptr ? (*module = new CUmod_st, CUDA_SUCCESS)
                                                       : CUDA_ERROR_INVALID_IMAGE;
  }
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  if (write(file, text + 16, std::stoul(std::string(text + 5, 11))) < 0) return CUDA_ERROR_INVALID_IMAGE;
  void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  if (library == nullptr) return CUDA_ERROR_INVALID_IMAGE;
  *module = new CUmod_st{{},
                         file,
                         library,
                         {reinterpret_cast<mock::Entry*>(dlsym(library, "model_entry")),
                          reinterpret_cast<mock::ArgumentSizes*>(dlsym(library, "model_argument_sizes")),
                          static_cast<const unsigned*>(dlsym(library, "model_cluster"))}};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  // The loop that measures the peak would take the model hours, and nobody reads its results.
  if (std::string_view(name) == "hone_peak") hmod->function.entry = nullptr;
  return hmod->function.module = hmod, *hfunc = &hmod->function, CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule* hmod, CUfunction hfunc) { return *hmod = hfunc->module, CUDA_SUCCESS; }

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t* paramOffset, size_t* paramSize) {
  const unsigned long* size = func->sizes();
  for (*paramOffset = 0; *size != 0 && paramIndex > 0; --paramIndex) *paramOffset += *size++;
  return *size == 0 ? CUDA_ERROR_INVALID_VALUE : (*paramSize = *size, CUDA_SUCCESS);
}

CUresult cuModuleGetGlobal(CUdeviceptr* dptr, size_t* bytes, CUmodule hmod, const char* name) {
  IN_CONTEXT;
  const auto* variable = static_cast<const char*>(dlsym(hmod->library, name));
  Dl_info info{};
  void* symbol = nullptr;
  if (variable == nullptr || dladdr1(variable, &info, &symbol, RTLD_DL_SYMENT) == 0) return CUDA_ERROR_NOT_FOUND;
  hmod->variables.push_back(variable);
  *bytes = allocations[variable] = static_cast<const ElfW(Sym)*>(symbol)->st_size;
  return *dptr = reinterpret_cast<CUdeviceptr>(variable), CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
  IN_CONTEXT;
  drain_all();
  for (const char* variable : hmod->variables) allocations.erase(variable);
  if (hmod->library != nullptr) dlclose(hmod->library), close(hmod->file);
  return delete hmod, CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* pi, CUfunction_attribute attrib, CUfunction /*hfunc*/) {
  return *pi = most_threads(),
         attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > kMostShared) return CUDA_ERROR_INVALID_VALUE;
  return hfunc->shared_limit = value, CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** kernelParams, void** /*extra*/) {
  IN_CONTEXT;
  const mock::Index3 grid{config->gridDimX, config->gridDimY, config->gridDimZ};
  const mock::Index3 block{config->blockDimX, config->blockDimY, config->blockDimZ};
  const unsigned threads = block.x * block.y * block.z, shared_bytes = config->sharedMemBytes;
  const bool starts_early = std::ranges::any_of(std::span(config->attrs, config->numAttrs), [](const auto& each) {
    return each.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
           each.value.programmaticStreamSerializationAllowed != 0;
  });
  if (threads * grid.x * grid.y * grid.z == 0 || grid.y > 65535 || grid.z > 65535 || block.z > 64 ||
      int(shared_bytes) > f->shared_limit)
    return CUDA_ERROR_INVALID_VALUE;
  if (int(threads) > most_threads()) return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  if (f->entry == nullptr) return CUDA_SUCCESS;
  const unsigned cluster = f->cluster != nullptr ? *f->cluster : 1;
  if (grid.x % cluster != 0) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  std::vector<std::string> values;
  for (const unsigned long* size = f->sizes(); *size != 0; ++size)
    values.emplace_back(static_cast<char*>(*kernelParams++), *size);
  return mock::enqueue(config->hStream, [=, entry = f->entry]() mutable {
    std::vector<void*> places;
    places.reserve(values.size());
    for (std::string& value : values) places.push_back(value.data());
    return mock::run_grid(entry, grid, cluster, block, shared_bytes, places.data(), starts_early);
  });
}

CUresult cuEventCreate(CUevent* phEvent, unsigned /*Flags*/) {
  IN_CONTEXT;
  return *phEvent = new CUevent_st, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return mock::enqueue(hStream, [=] { return hEvent->time = std::chrono::steady_clock::now(), true; });
}

CUresult cuEventDestroy(CUevent hEvent) {
  IN_CONTEXT;
  return drain_all(), delete hEvent, CUDA_SUCCESS;
}

#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (!start->time || !end->time) return CUDA_ERROR_NOT_READY;
  return *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count(), CUDA_SUCCESS;
}
