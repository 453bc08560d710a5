// opencl.hpp.
#include <algorithm>

#include "api/access.h"
#include "api/guard.h"
#include "backends/opencl/opencl_device.h"
#include "backends/opencl/session.h"
#include "base/fail.h"
#include "base/files.h"
#include "hone/opencl.hpp"
#include "hone/watch.hpp"
#include "plan/stages.h"
#include "store/local_size_file.h"

namespace hone {
namespace {

using impl::Access;

impl::LocalSizeTable table_of(const Context& context) {
  return {Access::state(context)->store, Access::device(context).fingerprint()};
}

// The buffers are copied only if the kernel is to run at all.
class Restorer {
 public:
  Restorer(const impl::Device& device, const std::vector<void*>& buffers) : device_(device), buffers_(buffers) {}

  // Runs `action`, and puts the buffers back however it ends.
  double round(const std::function<double()>& action) {
    for (size_t i = saved_.size(); i < buffers_.size(); ++i) {
      std::vector<std::byte> contents(device_.locate({buffers_[i]}).room);
      device_.download(contents.data(), {buffers_[i]}, contents.size());
      saved_.push_back(std::move(contents));
    }
    try {
      const double result = action();
      restore();
      return result;
    } catch (...) {
      restore();
      throw;
    }
  }

 private:
  void restore() const {
    for (size_t i = 0; i < saved_.size(); ++i) device_.upload({buffers_[i]}, saved_[i].data(), saved_[i].size());
  }

  const impl::Device& device_;
  const std::vector<void*>& buffers_;
  std::vector<std::vector<std::byte>> saved_;
};

}  // namespace

std::array<size_t, 3> local_size(const Context& context, const OpenclLaunch& launch, std::string_view options) {
  return impl::guarded([&] {
    impl::Context& state = *Access::state(context);
    const impl::opencl::Session& session = impl::opencl::session_of(state.usable_device());
    auto* kernel = static_cast<cl_kernel>(launch.kernel);
    if (kernel == nullptr) impl::invalid("the kernel is null");
    if (launch.range.empty() || launch.range.size() > 3 || std::ranges::min(launch.range) == 0) {
      impl::invalid("the range is [{}]: expected one to three sizes, none of them 0", fmt::join(launch.range, ", "));
    }
    if (std::ranges::count(launch.restore, nullptr) > 0) impl::invalid("a buffer to restore is null");
    if (!launch.id.empty()) impl::check_local_size_id(launch.id);
    if (impl::opencl::query<cl_context>(session.api.clGetKernelInfo, kernel, CL_KERNEL_CONTEXT) != session.context()) {
      impl::invalid("the kernel belongs to another OpenCL context: let hone's context adopt a queue of yours");
    }
    impl::WorkSize range{1, 1, 1};
    std::ranges::copy(launch.range, range.begin());
    impl::StageShape shape = session.shape_of(kernel, launch.id, range);
    shape.ragged = launch.ragged;
    for (size_t axis = launch.range.size(); axis < range.size(); ++axis) shape.most_sizes[axis] = 1;
    Restorer restorer(*state.device, launch.restore);
    return impl::StageTuner(state, impl::plan_options(state.options, options))
        .size_for(
            shape,
            [&](const impl::WorkSize& size) {
              return restorer.round([&] {
                return session.time([&] { session.enqueue(kernel, range, size, nullptr, launch.range.size()); });
              });
            },
            Watch::current());
  });
}

void import_local_sizes(const Context& context, const std::string& path, bool replace) {
  impl::guarded([&] { table_of(context).import_all(impl::read_local_size_file(path), replace); });
}

void export_local_sizes(const Context& context, const std::string& path, bool with_header) {
  impl::guarded([&] { impl::write_file(path, impl::write_local_sizes(table_of(context).export_all(), with_header)); });
}

}  // namespace hone
