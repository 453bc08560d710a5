#include "tools/kernel_tuner/kernel/data_file.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/fail.h"
#include "base/files.h"
#include "base/words.h"
#include "tools/formats/npy.h"

namespace hone::impl {
namespace {

namespace fs = std::filesystem;

// How a file holds its numbers.
struct DataLayout {
  ElementType number;  // It has two parts if it is complex.
  size_t start, bytes;
  bool big_endian = false;
  std::vector<int64_t> fortran_shape = {};  // Empty if it is in C's order.
};

ElementType npy_number(const std::string& code) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({{"b1", "bool"},
                                                                                        {"i1", "int8"},
                                                                                        {"u1", "uint8"},
                                                                                        {"i2", "int16"},
                                                                                        {"u2", "uint16"},
                                                                                        {"i4", "int32"},
                                                                                        {"u4", "uint32"},
                                                                                        {"i8", "int64"},
                                                                                        {"u8", "uint64"},
                                                                                        {"f2", "half"},
                                                                                        {"f4", "float"},
                                                                                        {"f8", "double"},
                                                                                        {"c8", "float2"},
                                                                                        {"c16", "double2"}});
  for (const auto& [known, name] : kNames) {
    if (code == known) return element_type_named(name);
  }
  invalid("its elements are '{}', which are no numbers that hone reads", printable(code));
}

DataLayout layout_of_file(const fs::path& path, const ElementType& type) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (error) invalid("cannot read {}: {}", printable(path.string(), 400), error.message());
  std::string start(kMostNpyHeaderBytes, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), open_file(path).get()));
  if (!is_npy(start)) {
    // Raw bytes can be anything, so only its name tells that a file is in a format that would be misread.
    constexpr auto kOthers =
        std::to_array<std::string_view>({".npy", ".npz", ".h5", ".hdf5", ".pt", ".safetensors", ".csv"});
    if (std::ranges::count(kOthers, lower_case(path.extension().string())) > 0)
      invalid("{} is neither an array in the .npy format nor, by its name, raw elements",
              printable(path.string(), 400));
    return {type, 0, size};
  }
  const NpyHeader header = read_npy_header(start);
  const size_t offset = start.size() - header.data.size();
  DataLayout layout{npy_number(header.code), offset, size - offset, header.big_endian};
  auto wanted = double(layout.number.bytes());
  for (const int64_t extent : header.shape) wanted *= double(extent);
  if (wanted != double(layout.bytes))
    invalid("the array has {} bytes of data, and its shape takes {:.0f}", layout.bytes, wanted);
  if (header.fortran) layout.fortran_shape = header.shape;
  return layout;
}

size_t count_in(const DataLayout& layout, const ElementType& type) {
  const size_t parts = layout.bytes / (type.part_name == "custom" ? 1 : layout.number.part_bytes);
  if (layout.bytes % layout.number.part_bytes != 0 || parts % type.parts != 0)
    invalid("the file has {} bytes of data, which are no whole number of elements", layout.bytes);
  return parts / type.parts;
}

// Where the element with this place in C's order lies in Fortran's.
size_t fortran_place(size_t place, const std::vector<int64_t>& shape) {
  size_t found = 0;
  for (size_t i = shape.size(); i-- > 0; place /= shape[i]) found = found * shape[i] + place % shape[i];
  return found;
}

}  // namespace

size_t count_in_data_file(const fs::path& path, const ElementType& type) {
  return count_in(layout_of_file(path, type), type);
}

Bytes read_data_file(const fs::path& path, const Argument& argument) {
  const ElementType& type = argument.type;
  const DataLayout layout = layout_of_file(path, type);
  const ElementType& number = layout.number;
  const std::string contents = read_file(open_file(path), path, layout.start + layout.bytes, "this argument");
  if (count_in(layout, type) != argument.count || contents.size() != layout.start + layout.bytes)
    invalid("{} was changed while it was being read", printable(path.string(), 400));
  const auto* data = reinterpret_cast<const std::byte*>(contents.data()) + layout.start;
  const bool converts = type.part_name != "custom" && type.part_name != number.part_name;
  if (!converts && !layout.big_endian && layout.fortran_shape.empty()) return {data, data + layout.bytes};
  Bytes bytes(argument.bytes());
  for (size_t i = 0; i < layout.bytes / number.part_bytes; ++i) {
    const size_t element =
        layout.fortran_shape.empty() ? i / number.parts : fortran_place(i / number.parts, layout.fortran_shape);
    std::array<std::byte, sizeof(double)> storage{};
    const std::span part(storage.data(), number.part_bytes);
    std::copy_n(data + element * number.bytes() + i % number.parts * part.size(), part.size(), part.begin());
    if (layout.big_endian) std::ranges::reverse(part);
    if (converts) {
      type.store(bytes.data(), i, number.load(part.data(), 0));
    } else {
      std::ranges::copy(part, bytes.data() + i * part.size());
    }
  }
  return bytes;
}

}  // namespace hone::impl
