// benchdnn's descriptors: the sizes and the name of one convolution or matrix product.
#pragma once

#include <array>

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

enum class Driver { conv, matmul, deconv, ip };
constexpr std::array<std::string_view, 4> kDriverNames{"conv", "matmul", "deconv", "ip"};

struct Descriptor {
  Driver driver = Driver::conv;
  // It has the operation, the sizes, `name` and `count`, and is not yet checked. A deconv is the convolution whose data
  // gradient it is, and an ip a convolution of one pixel.
  Problem problem;
  std::array<std::vector<int64_t>, 3> tensors;  // The sizes of a matmul's operands and of its result.
  std::string before_batch, after_batch;        // The text that benchdnn prints for it, round the mb.
};

bool looks_like_descriptor(std::string_view token);
// The sizes of a matmul are told by their form, whatever the driver.
Descriptor read_descriptor(std::string_view token, Driver driver, const std::string& place, Warnings& warnings);
std::string descriptor_of(const Problem& problem);

}  // namespace hone::impl::lists
