#include "tools/formats/npy.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "ops/attention/attention.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostHeaderBytes = 1 << 16;  // As in version 1 of the format.
constexpr std::array<std::pair<std::string_view, Type>, 11> kCodes{{{"f8", Type::f64},
                                                                    {"f4", Type::f32},
                                                                    {"f2", Type::f16},
                                                                    {"i1", Type::s8},
                                                                    {"u1", Type::u8},
                                                                    {"i2", Type::s16},
                                                                    {"i4", Type::s32},
                                                                    {"i8", Type::s64},
                                                                    {"b1", Type::boolean},
                                                                    {"c16", Type::cf64},
                                                                    {"c8", Type::cf32}}};

NpyLayout layout_of(const Problem& p, int64_t id) {
  const Tensor t = tensor_of(p, id);
  std::vector<Dim> dims;
  const auto add = [&](int i) { dims.push_back({t.dims[i].extent, t.dims[i].stride * info(t.type).parts}); };
  const auto add_spatial = [&] {
    for (int i = kAxes - p.conv.rank; i < kAxes; ++i) add(Tensor::kSpatial + i);
  };
  if (id == uid::bias || id == uid::scale || id == uid::reduced) {
    add(Tensor::kChannel);
  } else if (p.is_attention()) {
    dims.push_back({t.dims[Tensor::kOuter].stride == 0 && t.elements() > 0 ? 1 : t.dims[Tensor::kOuter].extent,
                    t.dims[Tensor::kOuter].stride});
    add(AttentionDefinition::kHeadDim), add(Tensor::kRow), add(Tensor::kChannel);
  } else if (p.is_gemm()) {
    if (p.gemm.batch != 1 && t.dims[Tensor::kOuter].stride != 0) add(Tensor::kOuter);
    add(Tensor::kRow), add(Tensor::kChannel);
  } else if (p.conv.layout == Layout::nhwc) {
    add(Tensor::kOuter), add_spatial(), add(Tensor::kChannel);
  } else if (p.conv.layout != Layout::nchw && (p.is_wgrad() ? id != uid::a && id != uid::b : id == uid::b)) {
    add(Tensor::kChannel), add_spatial(), add(Tensor::kOuter), add(Tensor::kLane);
  } else {
    add(Tensor::kOuter), add(Tensor::kChannel), add_spatial();
    if (p.conv.layout != Layout::nchw) add(Tensor::kLane);
  }
  if (info(t.type).parts > 1) dims.push_back({info(t.type).parts, 1});
  return {t.type, dims};
}

int64_t count_of(const std::vector<Dim>& dims) {
  int64_t count = 1;
  for (const Dim& dim : dims) count *= dim.extent;
  return count;
}

int64_t offset_of(const std::vector<Dim>& dims, int64_t index) {
  int64_t offset = 0;
  for (size_t i = dims.size(); i-- > 0; index /= dims[i].extent) offset += index % dims[i].extent * dims[i].stride;
  return offset;
}

bool is_dense(const std::vector<Dim>& dims) {
  int64_t stride = 1;
  for (size_t i = dims.size(); i-- > 0; stride *= dims[i].extent) {
    if (dims[i].extent != 1 && dims[i].stride != stride) return false;
  }
  return true;
}

// What follows `key:` in the header's Python dictionary, from after `open` up to one of `close`.
std::string field(std::string header, std::string_view key, std::string_view open, std::string_view close) {
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  const std::string start = fmt::format("'{}':{}", key, open);
  const size_t begin = header.find(start), end = header.find_first_of(close, begin + start.size());
  if (begin == std::string::npos || end == std::string::npos) invalid("its header has no usable '{}'", key);
  return header.substr(begin + start.size(), end - begin - start.size());
}

}  // namespace

bool is_npy(std::string_view contents) { return contents.starts_with(kMagic); }

NpyHeader read_npy_header(std::string_view file) {
  if (!is_npy(file) || file.size() < 12) invalid("this is not a .npy file");
  if (file[6] < 1 || file[6] > 3) invalid("it has .npy version {}, and hone reads 1 to 3", int{file[6]});
  const size_t start = file[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + 8, start - 8);
  if (length > kMostHeaderBytes) invalid("its header is over {} bytes, the limit", kMostHeaderBytes);
  if (file.size() - start < length) invalid("it ends within its header");
  const std::string text(file.substr(start, length)), code = field(text, "descr", "'", "'"),
                                                      order = field(text, "fortran_order", "", ",}");
  if (code.empty() || std::string_view("<>|=").find(code[0]) == std::string_view::npos ||
      (order != "True" && order != "False")) {
    invalid("its header is damaged");
  }
  NpyHeader header{code.substr(1), code[0] == '>', order == "True", {}, file.substr(start + length)};
  for (const std::string& size : split(field(text, "shape", "(", ")"), ',')) {
    if (!size.empty()) header.shape.push_back(Word{"shape", size}.integer(0, INT64_MAX));
  }
  return header;
}

std::vector<int64_t> npy_shape(const NpyLayout& layout) {
  std::vector<int64_t> shape(layout.dims.size() - (info(layout.type).parts == 2 ? 1 : 0));
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = layout.dims[i].extent;
  return shape;
}

void read_npy(std::string_view contents, const NpyLayout& layout, std::string_view tensor_name, std::byte* tensor) {
  const NpyHeader header = read_npy_header(contents);
  const Type type = layout.type;
  const auto* known = std::ranges::find(kCodes, header.code, [](const auto& each) { return each.first; });
  if (known == kCodes.end() || (info(known->second).parts == 2) != (info(type).parts == 2) ||
      (known->second == Type::boolean && !is_integer(type))) {
    invalid("its elements are '{}', which cannot become {}", printable(header.code), name(type));
  }
  std::vector<Dim> dims = layout.dims;
  std::vector<int64_t> given = header.shape, wanted = npy_shape(layout);
  std::erase(given, 1), std::erase(wanted, 1);
  if (given != wanted) {
    invalid("its shape is ({}), and {} has ({})", fmt::join(header.shape, ", "), tensor_name,
            fmt::join(npy_shape(layout), ", "));
  }
  const int64_t count = count_of(dims), size = info(known->second).part_bits / 8;
  if (std::ssize(header.data) != count * size)
    invalid("it has {} bytes of data, and its shape takes {}", header.data.size(), count * size);
  if (header.fortran) std::reverse(dims.begin(), dims.begin() + std::ssize(npy_shape(layout)));
  if (known->second == type && !header.big_endian && is_dense(dims)) {
    std::copy_n(reinterpret_cast<const std::byte*>(header.data.data()), header.data.size(), tensor);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    int64_t raw = 0;
    std::memcpy(&raw, header.data.data() + i * size, size);
    if (header.big_endian) raw = int64_t(__builtin_bswap64(raw) >> (64 - 8 * size));
    if (known->second == type && type == Type::s64) {  // A double would round it.
      std::memcpy(tensor + offset_of(dims, i) * size, &raw, size);
      continue;
    }
    const double value = load_part(known->second, &raw, 0);
    if (is_integer(type) &&
        !(value == std::floor(value) && value >= info(type).lowest && value <= info(type).highest)) {
      invalid("element {} is {}, which is no value of {}", i, value, name(type));
    }
    store_part(type, tensor, offset_of(dims, i), value);
  }
}

std::string write_npy(const NpyLayout& layout, const std::byte* tensor) {
  const Type type = layout.type;
  const Type widened = info(type).parts == 2 ? Type::cf32 : is_integer(type) ? Type::s8 : Type::f32;
  const auto code_of = [](Type each) {
    return std::ranges::find(kCodes, each, [](const auto& code) { return code.second; });
  };
  const auto [code, written] = *(code_of(type) != kCodes.end() ? code_of(type) : code_of(widened));
  const std::vector<Dim>& dims = layout.dims;
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", code,
                                   fmt::join(npy_shape(layout), ", "), npy_shape(layout).empty() ? "" : ",");
  header += std::string(63 - (header.size() + 10) % 64, ' ') + '\n';
  std::string file =
      std::string(kMagic) + std::string{1, 0, char(header.size() % 256), char(header.size() / 256)} + header;
  const size_t start = file.size();
  const int64_t count = count_of(dims);
  file.resize(start + bytes_of(info(written).part, count));
  for (int64_t i = 0; i < count; ++i) {
    if (type == Type::s64)  // A double would round it.
      std::memcpy(&file[start + i * sizeof(int64_t)], tensor + offset_of(dims, i) * sizeof(int64_t), sizeof(int64_t));
    else
      store_part(written, file.data() + start, i, load_part(type, tensor, offset_of(dims, i)));
  }
  return file;
}

std::vector<int64_t> npy_shape(const Problem& problem, int64_t id) { return npy_shape(layout_of(problem, id)); }

size_t most_npy_bytes(const Problem& problem, int64_t id) {
  return 2 * kMostHeaderBytes + count_of(layout_of(problem, id).dims) * sizeof(double);
}

void read_npy(std::string_view contents, const Problem& problem, int64_t id, std::byte* tensor) {
  read_npy(contents, layout_of(problem, id), uid_name(id), tensor);
}

std::string write_npy(const Problem& problem, int64_t id, const std::byte* tensor) {
  return write_npy(layout_of(problem, id), tensor);
}

}  // namespace hone::impl
