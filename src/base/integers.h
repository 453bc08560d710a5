// Integer division that rounds the way its name says.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hone::impl {

// Divisors are positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// The numbers from `begin` up to, and without, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  constexpr int64_t size() const { return end - begin; }
  constexpr bool contains(int64_t number) const { return begin <= number && number < end; }
};

constexpr Range intersect(Range a, Range b) {
  const int64_t begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

// Block `index` of `total` things cut into blocks of `size`.
constexpr Range block_of(int64_t total, int64_t size, int64_t index) {
  return {index * size, std::min(total, (index + 1) * size)};
}

// Share `index` of `total` things dealt into `shares` runs whose sizes differ by at most one.
constexpr Range share_of(int64_t total, int64_t shares, int64_t index) {
  const int64_t size = total / shares, extra = total % shares;
  const int64_t begin = index * size + (index < extra ? index : extra);
  return {begin, begin + size + (index < extra ? 1 : 0)};
}

}  // namespace hone::impl
