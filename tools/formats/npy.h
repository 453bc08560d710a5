// NumPy's .npy files, to and from the tensors of a problem or a graph.
//
// An array has the shape that the tensor's layout names (N,H,W,C for nhwc; rows, columns for a matrix of either order),
// with or without its dimensions of 1. Elements are converted, and put in their places between any gaps.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor.h"
#include "ops/problem.h"

namespace hone::impl {

struct NpyHeader {
  std::string code;  // Of the elements' type, such as "f4".
  bool big_endian, fortran;
  std::vector<int64_t> shape;
  std::string_view data;  // All that follows the header.
};

// The header ends within this many bytes of the start of the file.
inline constexpr size_t kMostNpyHeaderBytes = (1 << 16) + 12;
inline constexpr int kFirstNpyByte = 0x93;
bool is_npy(std::string_view contents);
NpyHeader read_npy_header(std::string_view file);

// Where the elements of an array lie in memory. The dimensions are outermost first, and their strides count parts. The
// parts of a complex number or a quaternion are the last dimension.
struct NpyLayout {
  Type type;
  std::vector<Dim> dims;
};

std::vector<int64_t> npy_shape(const NpyLayout& layout);
// `tensor_name` is for errors.
void read_npy(std::string_view contents, const NpyLayout& layout, std::string_view tensor_name, std::byte* tensor);
std::string write_npy(const NpyLayout& layout, const std::byte* tensor);

// The shape of the tensor's array.
std::vector<int64_t> npy_shape(const Problem& problem, int64_t uid);
// The size of the largest file that could hold the tensor.
size_t most_npy_bytes(const Problem& problem, int64_t uid);
void read_npy(std::string_view contents, const Problem& problem, int64_t uid, std::byte* tensor);
// Types that NumPy lacks are widened: bf16 to float32, four bits to eight, a quaternion to a last dimension of 4.
std::string write_npy(const Problem& problem, int64_t uid, const std::byte* tensor);

}  // namespace hone::impl
