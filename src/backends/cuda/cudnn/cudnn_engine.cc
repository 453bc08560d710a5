// The engine `cudnn`: the engine configurations that its heuristics name.
#include <algorithm>
#include <list>
#include <mutex>

#include "backends/cuda/cudnn/heuristics.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/vendors.h"

namespace hone::impl::cuda {
namespace {

using Handle = std::shared_ptr<cudnnContext>;

// A handle serves one thread at a time. One is kept for executing, and each thread that plans borrows another, so that
// a compilation holds up neither the other builds nor the plans that are running.
class CudnnEngine final : public Engine {
 public:
  explicit CudnnEngine(const Host& host)
      : host_(host),
        api_(host.folders),
        handle_(new_handle()),
        info_(vendor_info("cudnn", "cuDNN", api_.cudnnGetVersion())) {}

  const EngineInfo& info() const override { return info_; }

  std::unique_ptr<Family> family(const Problem& problem) const override {
    return make_vendor_family(host_, problem, [this](const Problem& p, Type bias) {
      const Driver::Current current(host_.driver);
      const auto make_call = [this, ids = used_uids(p)](const Descriptor& config) { return build(config, ids); };
      return cudnn_offers(api_, {borrow_handle().get()}, p, bias, make_call);
    });
  }

 private:
  struct Borrowable {
    Handle handle;
    bool lent = false;
  };

  Handle new_handle() const {
    const Driver::Current current(host_.driver);
    cudnnHandle_t handle = nullptr;
    api_.check(api_.cudnnCreate(&handle), "cudnnCreate");
    return {handle, [this](cudnnHandle_t own) { host_.driver.quietly([&] { api_.cudnnDestroy(own); }); }};
  }

  // It is free again when the result is destroyed. Descriptors may refer to it, so it lasts as long as the engine.
  Handle borrow_handle() const {
    std::unique_lock lock(lending_);
    auto idle = std::ranges::find(borrowable_, false, &Borrowable::lent);
    if (idle == borrowable_.end()) idle = borrowable_.insert(idle, {new_handle()});
    idle->lent = true;
    lock.unlock();
    return {idle->handle.get(), [this, idle](cudnnHandle_t /*handle*/) {
              const std::lock_guard again(lending_);
              idle->lent = false;
            }};
  }

  Offer::Call build(const Descriptor& config, const std::vector<int64_t>& ids) const {
    const Handle handle = borrow_handle();
    const Driver::Current current(host_.driver);
    Descriptor plan(api_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle.get())
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)
        .finalize();
    return {size_t(plan.get_one<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)),
            [this, plan, ids](const Launch& launch) { enqueue(plan, ids, launch); }};
  }

  void enqueue(const Descriptor& plan, const std::vector<int64_t>& ids, const Launch& launch) const {
    std::vector<void*> pointers(ids.size());
    std::ranges::transform(ids, pointers.begin(), [&](int64_t id) { return launch.tensors[id].pointer(); });
    const Driver::Current current(host_.driver);
    Descriptor pack(api_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids).set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers);
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, static_cast<void*>(launch.workspace.pointer())).finalize();
    const std::lock_guard lock(executing_);
    api_.check(api_.cudnnSetStream(handle_.get(), host_.driver.stream(launch.queue)), "cudnnSetStream");
    api_.check(api_.cudnnBackendExecute(handle_.get(), plan.handle(), pack.handle()), "cudnnBackendExecute");
  }

  const Host host_;
  const Cudnn api_;
  const Handle handle_;
  const EngineInfo info_;
  mutable std::mutex executing_, lending_;
  mutable std::list<Borrowable> borrowable_;
};

}  // namespace

std::unique_ptr<Engine> load_cudnn(const Host& host) { return std::make_unique<CudnnEngine>(host); }

}  // namespace hone::impl::cuda
