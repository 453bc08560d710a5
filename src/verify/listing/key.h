// The lines of CUTLASS's result listings, and the problems that their keys stand for. hone/listing.hpp has the format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/problem.h"

namespace hone::impl::listing {

struct Key {
  std::string operation, problem, types;
  std::string text() const { return operation + ' ' + problem + ' ' + types; }
};

// Of A, B, C and D.
using Hashes = std::array<uint32_t, 4>;

struct Line {
  Key key;
  Hashes hashes;
  // All but the hash of D.
  std::string inputs_text() const;
  std::string text() const;
};

bool looks_like_line(std::string_view text);
Line parse_line(std::string_view text);

// Throws Status::unsupported for a problem that the format cannot state.
Key key_of(const Problem& problem);
// What the key leaves out of this problem; empty if nothing.
std::vector<std::string> hidden_by_key(const Problem& problem);
// The problem whose D a line hashes: that without the fused parts.
Problem without_fusion(Problem problem);
// The problems that have this key, the likeliest first.
std::vector<Problem> readings_of(const Key& key, size_t most = SIZE_MAX);

}  // namespace hone::impl::listing
