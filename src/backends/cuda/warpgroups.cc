#include "backends/cuda/warpgroups.h"

#include <cmath>
#include <numeric>

#include "backends/cuda/own_engines.h"
#include "backends/gpu/macros.h"

namespace hone::impl::cuda {

bool suits_warpgroups(const gpu::Setting& setting) {
  const Problem& p = setting.problem;
  const auto is_narrow = [](Type type) { return type == Type::f16 || type == Type::bf16 || type == Type::tf32; };
  // The copy engine writes whole chunks of 16 bytes, even at the end of a row.
  return setting.traits.capability == kHopper && p.type_a == p.type_b && is_narrow(p.type_a) && p.acc != Type::f64 &&
         (p.type_d == Type::f32 || is_narrow(p.type_d)) && !p.has_side_outputs() && !p.is_wgrad() &&
         bytes_of(p.type_d, setting.sizes.columns) % 16 == 0;
}

gpu::Cost warpgroup_kernel(const gpu::Setting& setting, double cycles) {
  constexpr double kCyclesPerSecond = 1.75e9, kStart = 5800, kBytesPerCycle = 14.7;
  const Problem& p = setting.problem;
  const gpu::Sizes& sizes = setting.sizes;
  // A stride may leave out some of A.
  const double a_bytes = double(tensor_of(p, uid::a).bytes());
  const double unread =
      std::max(0.0, a_bytes - double(sizes.batches * sizes.rows) * double(bytes_of(p.type_a, sizes.terms())));
  const double bytes = double(setting.tensor_bytes + (p.beta != 0.0 ? tensor_of(p, uid::c).bytes() : 0)) - unread;
  return {(kStart + std::hypot(cycles, bytes / kBytesPerCycle / double(setting.traits.units))) / kCyclesPerSecond};
}

Panels::Panels(Type d, int64_t columns, int64_t line, int64_t count)
    : width(std::gcd(columns, line / bytes_of(d, 1))),
      line_bytes(bytes_of(d, width)),
      slots(count),
      bytes_of_a_warp(16 * count * line_bytes) {}

std::string Panels::macros() const { return gpu::define("PANEL", width) + gpu::define("SLOTS", slots); }

std::vector<gpu::TensorMap> Panels::maps(const Problem& problem, const gpu::Nest& nest, gpu::TensorMap d,
                                         int64_t lines) const {
  d.type = stored_as(d.type);
  d.box = {width, lines, 16 / lines};
  gpu::TensorMap c = d;
  if (nest.final && problem.beta != 0.0) c.argument = gpu::kC;
  return {c, d};
}

std::string instruction_macros(Type type, int64_t columns, Source a, bool b_transposed) {
  using gpu::define;
  std::vector<std::string> sums(columns / 2);
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = fmt::format("\"+f\"(sums[{}])", i);
  auto take = [next = 0](int64_t count) mutable {
    std::vector<int> numbers(count);
    for (int& number : numbers) number = next++;
    return fmt::format("%{}", fmt::join(numbers, ", %"));
  };
  const std::string of_sums = take(columns / 2), of_a = a == Source::registers ? '{' + take(4) + '}' : take(1);
  const std::string of_b = take(1), of_add = take(1);
  std::string transposing;
  if (bits(type) == 16 && a != Source::registers) transposing += fmt::format(", {:d}", a == Source::transposed_lines);
  if (bits(type) == 16) transposing += fmt::format(", {:d}", b_transposed);
  return define("WGMMA_SUMS(sums)", fmt::to_string(fmt::join(sums, ", "))) +
         define("WGMMA_TYPE", fmt::format("\"{}\"", name(type))) + define("A_IN_REGISTERS", a == Source::registers) +
         define("A_TRANSPOSED", a == Source::transposed_lines) + define("B_TRANSPOSED", b_transposed) +
         define(
             "WGMMA_TEXT",
             fmt::format("\"{{ .reg .pred add; setp.ne.b32 add, {}, 0; wgmma.mma_async.sync.aligned.m64n{}k{}.f32.\" "
                         "WGMMA_TYPE \".\" WGMMA_TYPE \" {{{}}}, {}, {}, add, 1, 1{}; }}\"",
                         of_add, columns, 256 / bits(type), of_sums, of_a, of_b, transposing));
}

}  // namespace hone::impl::cuda
