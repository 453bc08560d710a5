// Tuned local work sizes for a caller's own OpenCL kernels.
//
//   const size_t range[] = {640, 480};
//   const auto local = hone::local_size(context, {.kernel = kernel, .id = "blur_640x480", .range = {640, 480}});
//   clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, range, local[0] == 0 ? nullptr : local.data(), 0, nullptr,
//                          nullptr);
//
// The option `lws` says which sizes are tried beside the driver's own choice, here and for hone's kernels:
//   none         No others.
//   rapid        Seven shapes of 4 to 256 work-items. This is the default.
//   normal       Also every product of powers of two and divisors of the range, with sides up to 64, 32 and 32, and
//                lines of up to 256 work-items.
//   exhaustive   Also every other size within those sides.
// Some drivers, such as PoCL, compile anew for each size, so give the last two a `budget` there.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "hone/hone.hpp"

namespace hone {

struct OpenclLaunch {
  void* kernel = nullptr;  // A cl_kernel of the context's own OpenCL context, with its arguments set.
  std::string id = {};     // Launches with one id share a result. Without one, nothing is tuned.
  std::vector<size_t> range = {};
  // Whether the kernel ignores work-items beyond the range. Sizes that do not divide it are then tried too, and the
  // caller rounds the range up.
  bool ragged = false;
  std::vector<void*> restore = {};  // The cl_mem objects that it changes and that must come back as they were.
};

// Returns the size that the store has for the id. If it has none, this searches for one and stores it. All zeros stand
// for the driver's choice, for which you pass a null local size. Of the options, `lws`, `mode` and `budget` apply.
HONE_EXPORT std::array<size_t, 3> local_size(const Context& context, const OpenclLaunch& launch,
                                             std::string_view options = {});

// The local sizes of the context's device, as a file of Arm Compute Library's rows `id;x;y;z`.
// An import merges, with the file's rows winning, unless it is to `replace` them all.
// The size 0;0;0 is the driver's choice. The first row of an id wins, and a fifth field is ignored. The file may have a
// title, and commas or tabs for semicolons. A size that a kernel cannot use counts as missing.
HONE_EXPORT void import_local_sizes(const Context& context, const std::string& path, bool replace = false);
HONE_EXPORT void export_local_sizes(const Context& context, const std::string& path, bool with_header = true);

}  // namespace hone
