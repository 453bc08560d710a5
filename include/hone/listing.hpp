// A file of hashed results in the format of CUTLASS's convolution tests, so that a test suite can spare its slow
// reference:
//
//   hone::ResultListing listing("results.txt");
//   const auto key = hone::ResultListing::key(problem, a, b, c);
//   if (!listing.find(key)) {
//     slow_reference(a, b, c, expected);
//     listing.append(key, hone::ResultListing::hash_of_result(problem, expected));
//     listing.write();
//   }
//   EXPECT_EQ(listing.find(key), hone::ResultListing::hash_of_result(problem, d));
//
// A line has seven fields: the operation, the problem, the types, and the CRC-32 of A, B, C and D as they lie in
// memory. This one is wrapped:
//
//   conv2d fprop_1x6x6x8_6x6_16x3x3_pad_h1w1_stride_h1w1_dil_h1w1_corr_alpha1_beta0 fnhwc_fnhwc_fnhwc_f_f
//   3953307738 104674587 1050424911 1944882205
//
// The operations are conv2d, conv3d, conv2d_with_broadcast, conv2d_with_reduction and gemm. A key leaves out the
// groups, the bias, scale, activation and side outputs, a scalar's digits beyond the sixth, and in 3-D the depth of the
// filter and of the padding. The two fused operations hash the plain convolution. A sum of zero is hashed as +0,
// whatever the signs of alpha and beta. Unlike CUTLASS, this class keeps a result whose hash is 0.
//
// `hone check LISTING` checks every exact engine against every line, and `hone check INPUT --write-listing FILE` adds a
// line for each problem. hone's own store uses none of this format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "hone/problem.hpp"

namespace hone {

class HONE_EXPORT ResultListing {
 public:
  // The first six fields of a line.
  struct Key {
    std::string text;
  };

  // The tensors are host memory, and are hashed as they lie there. C has D's size, and is hashed even if beta is 0.
  // Throws Status::unsupported for a problem that the format cannot state.
  static Key key(const Problem& problem, const void* a, const void* b, const void* c);
  static uint32_t hash_of_result(const Problem& problem, const void* d);

  // A file that does not exist is an empty listing. A damaged line gets a warning, and stays in the file.
  explicit ResultListing(std::string path);

  std::optional<uint32_t> find(const Key& key) const;
  // Does nothing if the key is there already.
  void append(const Key& key, uint32_t result);
  size_t size() const { return results_.size(); }
  // Adds the appended lines to what the file holds now, and replaces it atomically.
  void write();

 private:
  std::string path_, appended_;
  std::unordered_map<std::string, uint32_t> results_;
};

}  // namespace hone
