#include "graph/primitive_run.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>
#include <numeric>

#include "backends/cpu/cpu_device.h"
#include "hone/hone.h"
#include "support/fenced.h"

namespace hone::impl::primitive_test {
namespace {

constexpr std::byte kUnwritten{0x5A};

Extents strides_in_order(const Extents& extents, const std::vector<size_t>& inner_first,
                         const std::function<int64_t()>& gap) {
  Extents strides(extents.size());
  int64_t stride = 1;
  for (const size_t axis : inner_first) {
    strides[axis] = stride + gap();
    stride = strides[axis] * std::max<int64_t>(1, extents[axis]);
  }
  return strides;
}

std::vector<size_t> last_axis_first(size_t rank) {
  std::vector<size_t> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

Extents random_strides(const Extents& extents, Draw& draw, Freedom freedom) {
  std::vector<size_t> order = last_axis_first(extents.size());
  for (size_t i = draw.one_in(2) ? order.size() : 1; i < order.size(); ++i) {
    std::swap(order[i], order[draw.between(0, int64_t(i))]);
  }
  const bool repeats = freedom != Freedom::none && draw.one_in(2);
  Extents stored = extents;
  for (int64_t& extent : stored) extent = repeats && draw.one_in(2) ? 1 : extent;
  Extents strides = strides_in_order(stored, order, [&] { return draw.one_in(8) ? 1 : 0; });
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (stored[axis] != extents[axis]) strides[axis] = 0;
    if (freedom == Freedom::repeats_and_reverses && draw.one_in(12)) strides[axis] *= -1;
  }
  return strides;
}

std::vector<std::byte> run_fenced(const Kernel& kernel, const std::vector<HostTensor>& inputs, const HostTensor& output,
                                  bool in_place, bool second) {
  hone_parallel_for reversed{[](void* /*self*/, int64_t count, void (*task)(void*, int64_t), void* data) {
                               while (count-- > 0) task(data, count);
                             },
                             nullptr};
  Launch launch{.queue = second ? &reversed : nullptr, .denormals = second ? Denormals::flush : Denormals::keep};
  std::list<Fenced> memory;
  const auto place = [&](int64_t id, const HostTensor& tensor) {
    std::byte* data = memory.emplace_back(int64_t(tensor.bytes.size()), second).data();
    launch.tensors[id] = {data, size_t(bytes_of(tensor.layout.type, tensor.origin))};
    return data;
  };
  std::byte* result = place(kPrimitiveOutput, output);
  std::fill_n(result, output.bytes.size(), kUnwritten);
  for (size_t i = 0; i < inputs.size(); ++i) std::ranges::copy(inputs[i].bytes, place(int64_t(i) + 1, inputs[i]));
  if (in_place) {
    launch.tensors[kPrimitiveOutput] = launch.tensors[1];
    result = static_cast<std::byte*>(launch.tensors[1].data);
  }
  kernel.run(launch);
  return {result, result + output.bytes.size()};
}

std::string difference(const std::vector<std::byte>& got, const std::vector<std::byte>& before,
                       const HostTensor& wanted, const std::vector<bool>& is_element, const Judge& judge) {
  const Type type = wanted.layout.type;
  const int64_t size = bytes_of(type, 1);
  for (int64_t i = 0; i < int64_t(is_element.size()); ++i) {
    if (std::memcmp(&got[i * size], &(is_element[i] ? wanted.bytes : before)[i * size], size) == 0) continue;
    if (!is_element[i]) return fmt::format("the gap at {} was written", i);
    const double is = load_part(type, got.data(), i), should = load_part(type, wanted.bytes.data(), i);
    if (!judge || !judge(is, should)) return fmt::format("element {} is {}, not {}", i, is, should);
  }
  return "";
}

std::string text_of(const Strided& tensor) {
  return fmt::format(" {}{}/{}", name(tensor.type), tensor.extents, tensor.strides);
}

}  // namespace

Extents Draw::extents(int64_t rank) {
  const bool large = one_in(16);
  int64_t room = large ? 80'000 : 3'000;
  Extents all;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t most = large && axis == rank - 1 ? room : of<int64_t>({1, 4, 4, 20, 20, 70, 300, 3000});
    all.push_back(std::min(room, between((most + 3) / 4, most)));
    room /= all.back();
    std::swap(all.back(), all[between(0, axis)]);
  }
  return all;
}

void for_each_index(const Extents& extents, const std::function<void(const Index&)>& visit) {
  if (std::ranges::count(extents, 0) > 0) return;
  for (Index index(extents.size());;) {
    visit(index);
    size_t axis = extents.size();
    for (; axis > 0 && ++index[axis - 1] == extents[axis - 1]; --axis) index[axis - 1] = 0;
    if (axis == 0) return;
  }
}

HostTensor::HostTensor(Type type, const Extents& extents)
    : HostTensor(type, extents, strides_in_order(extents, last_axis_first(extents.size()), [] { return 0; })) {}

HostTensor::HostTensor(Type type, const Extents& extents, Draw& draw, Freedom freedom)
    : HostTensor(type, extents, random_strides(extents, draw, freedom)) {}

HostTensor::HostTensor(Type type, const Extents& extents, const Extents& strides) : layout{type, extents, strides} {
  if (std::ranges::count(extents, 0) > 0) return;
  int64_t span = 1;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    span += std::abs(strides[axis]) * (extents[axis] - 1);
    if (strides[axis] < 0) origin -= strides[axis] * (extents[axis] - 1);
  }
  bytes.resize(bytes_of(type, span));
}

int64_t HostTensor::offset(const Index& index) const {
  const int64_t* first = layout.strides.data();
  return std::inner_product(first, first + layout.strides.size(), index.data(), origin);
}

int64_t HostTensor::whole(const Index& index) const {
  if (layout.type != Type::s64) return int64_t(get(index));
  int64_t value = 0;
  std::memcpy(&value, &bytes[offset(index) * sizeof value], sizeof value);
  return value;
}

void HostTensor::set_whole(const Index& index, int64_t value) {
  std::memcpy(&bytes[bytes_of(layout.type, offset(index))], &value, bytes_of(layout.type, 1));
}

void HostTensor::fill(const std::function<double()>& value) {
  const int64_t count = int64_t(bytes.size()) / bytes_of(layout.type, 1);
  for (int64_t i = 0; i < count; ++i) store_part(layout.type, bytes.data(), i, value());
}

Judge within(Type type, double units, double scale) {
  const double least = type == Type::f64   ? 0x1p-1022
                       : type == Type::f16 ? 0x1p-14
                                           : 0x1p-126;  // Below it, the units of rounding shrink no more.
  const double unit = std::ldexp(1.0, 1 - info(type).precision);
  return [=](double got, double wanted) {
    if (got == wanted) return scale > 0 || std::signbit(got) == std::signbit(wanted);
    if (!std::isfinite(got) || !std::isfinite(wanted)) return std::isnan(got) && std::isnan(wanted);
    return std::abs(got - wanted) <= units * unit * std::max({std::abs(wanted), scale, least});
  };
}

std::string fault_of(const PrimitiveKind& kind, const std::vector<HostTensor>& inputs, const HostTensor& wanted,
                     const Judge& judge, bool in_place) {
  Primitive primitive{kind, {}, wanted.layout};
  std::string tensors = text_of(wanted.layout) + " from";
  for (const HostTensor& input : inputs) tensors += text_of(primitive.inputs.emplace_back(input.layout));
  std::vector<bool> is_element(wanted.bytes.size() / bytes_of(wanted.layout.type, 1));
  for_each_index(wanted.layout.extents, [&](const Index& index) { is_element[wanted.offset(index)] = true; });
  const std::vector<std::byte> before = in_place ? inputs[0].bytes : std::vector(wanted.bytes.size(), kUnwritten);
  int threads = 4;
  for (const cpu::Isa isa : cpu::available_isas()) {
    // The cut into tasks depends on the number of threads, so each instruction set has another.
    const auto device = cpu::make_device(cpu::detect_machine(isa, threads = std::max(1, threads - 1)));
    const auto kernel = device->build(primitive);
    const std::vector<std::byte> got = run_fenced(*kernel, inputs, wanted, in_place, false);
    std::string fault = difference(got, before, wanted, is_element, judge);
    const std::vector<std::byte> again = run_fenced(*kernel, inputs, wanted, in_place, true);
    if (fault.empty() && std::memcmp(got.data(), again.data(), got.size()) != 0) fault = "the second run differs";
    if (!fault.empty()) return fmt::format("{}: {}, in{}", name(isa), fault, tensors);
  }
  return "";
}

}  // namespace hone::impl::primitive_test
