// Small random problems over every key of problem text. One build gives the same ones for a seed.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>

#include "ops/problem.h"

namespace hone::impl {

class RandomProblems {
 public:
  explicit RandomProblems(uint64_t seed, double most_flops = 4e7) : random_(seed), most_flops_(most_flops) {}

  // With `any_type`, in any types and layout; without, in f32 and nhwc.
  Problem next(bool any_type);
  int64_t between(int64_t least, int64_t most) { return least + int64_t(random_() % uint64_t(most - least + 1)); }

 private:
  bool one_in(int64_t n) { return between(1, n) == 1; }
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

  std::string conv(bool any_layout);
  std::string gemm();
  std::string types();
  std::string epilogue();
  std::string gaps(const Problem& problem);

  std::mt19937_64 random_;
  double most_flops_;
};

}  // namespace hone::impl
