// A pointwise function with its parameters, and a chain of them: the text, the value in double precision, and what
// tests need to know. The functions themselves are the rows of pointwise_table.h.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "base/words.h"
#include "hone/problem.hpp"

namespace hone::impl {

struct PointwiseProfile {
  // Whether the function only clamps its argument to [low, high], which rounds nothing.
  bool is_clamp;
  // The arguments on which to test it: outside them it is constant or straight, or nearly so.
  double low, high;
  // About the largest factor by which it magnifies an error in its argument. At least 1.
  double gain;
};

class Pointwise {
 public:
  Pointwise() = default;
  // With its default parameters.
  Pointwise(Activation function);
  // Nothing unless the function takes exactly these parameters.
  static std::optional<Pointwise> with(Activation function, std::span<const double> parameters);
  // The simplest function that clamps to these bounds, of which f32's largest counts as infinite.
  static std::optional<Pointwise> clamp_to(double low, double high);
  // "relu", "clip" or "clip:-2:2". Throws Status::invalid, showing the word, for anything else.
  static Pointwise parse(const Word& word);

  Activation function() const { return function_; }
  std::span<const double> parameters() const;
  // The parameters as the table names them. One that the function lacks is 0.
  double a() const { return parameters_[0]; }
  double b() const { return parameters_[1]; }
  PointwiseProfile profile() const;

  // As parse() reads it. The parameters are left out if they are the defaults.
  std::string text() const;
  // For the store's key: each parameter is classed as 0, 1 or other, since no kernel's speed depends on its value.
  std::string classed_text() const;

  // The reference's value, by the C library's functions in double precision. Engines must not call it.
  double reference(double x) const;

  bool operator==(const Pointwise&) const = default;
  // Whether it is that function, with any parameters.
  bool operator==(Activation function) const { return function_ == function; }

 private:
  Activation function_ = Activation::none;
  std::array<double, 2> parameters_{};
};

// Functions that are applied one after another, as in an epilogue. `none` is never among them.
class PointwiseChain {
 public:
  static constexpr size_t kLongest = 4;

  PointwiseChain() = default;
  PointwiseChain(const Pointwise& function) { append(function); }
  PointwiseChain(Activation function) : PointwiseChain(Pointwise(function)) {}
  // "none", "relu" or "clip:-2:2,tanh". Throws Status::invalid, showing the word, for anything else.
  static PointwiseChain parse(const Word& word);

  // Returns false, and changes nothing, if the chain is full. There is always room for `none`, which is left out.
  bool append(const Pointwise& function);

  std::span<const Pointwise> functions() const { return {functions_.data(), size_}; }
  bool empty() const { return size_ == 0; }
  // That of an empty chain is `none`.
  const Pointwise& first() const { return functions_[0]; }
  // The one function that the chain is, which may be `none`. Nothing if it has several.
  std::optional<Pointwise> single() const { return size_ > 1 ? std::nullopt : std::optional(first()); }

  // Each is as in Pointwise, for the whole chain. A chain of clamps is a clamp.
  PointwiseProfile profile() const;
  std::string text() const;
  std::string classed_text() const;
  double reference(double x) const;

  bool operator==(const PointwiseChain&) const = default;
  // Whether it is that function alone, with any parameters.
  bool operator==(Activation function) const { return size_ <= 1 && first() == function; }

 private:
  std::array<Pointwise, kLongest> functions_;
  size_t size_ = 0;
};

// In the order of Activation.
Names pointwise_names();

}  // namespace hone::impl
