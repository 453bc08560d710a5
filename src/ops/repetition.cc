#include "ops/repetition.h"

#include <algorithm>
#include <cmath>

namespace hone::impl {
namespace {

bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

}  // namespace

RepeatedAxis RepeatedAxis::shortened(int64_t size) {
  auto prime = int64_t(std::ceil(std::sqrt(double(size))));
  while (!is_prime(prime)) ++prime;
  return {size, std::min(prime, size)};
}

}  // namespace hone::impl
