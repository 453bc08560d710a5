#include "tools/kernel_tuner/kernel/toolchain.h"

#include "base/fail.h"
#include "base/integers.h"

namespace hone::impl {
namespace {

// It keeps products of sizes from overflowing, and is beyond every device.
size_t bounded(const Expression& size, const Point& point, int64_t least) {
  const int64_t value = size.count(point, least);
  if (value > INT32_MAX) invalid("{}: {} is too large", size.place(), value);
  return value;
}

}  // namespace

WorkSize groups_of(const KernelSource& kernel, const Point& point) {
  WorkSize counts{1, 1, 1};
  for (size_t i = 0; i < kernel.axes.size(); ++i) {
    int64_t count = kernel.axes[i].extent.count(point, 1);
    for (const Expression& divisor : kernel.axes[i].divisors) count = ceil_div(count, divisor.count(point, 1));
    if (count > INT32_MAX) invalid("{}: {} work-groups are too many", kernel.axes[i].extent.place(), count);
    counts[i] = count;
  }
  return counts;
}

WorkSize local_size_of(const KernelSource& kernel, const Point& point) {
  WorkSize size{1, 1, 1};
  for (size_t i = 0; i < kernel.axes.size(); ++i) size[i] = bounded(kernel.axes[i].local, point, 1);
  return size;
}

size_t Order::local_bytes(const Argument& argument) const {
  return argument.local_count ? bounded(*argument.local_count, point, 0) * argument.type.bytes() : 0;
}

std::vector<std::string> Order::options_and_folders() const {
  std::vector<std::string> words = options;
  for (const auto& each : kernel.include_folders) words.push_back("-I" + each.string());
  return words;
}

}  // namespace hone::impl
