// The CPU's exp, tanh and gelu in f32, for Highway's vectors and for generated code alike.
//
// It is included in a namespace that has the rest of the vocabulary of graph/pointwise_table.h, and also multiply_add,
// min, abs, with_sign_of and shift_left. HONE_APPROXIMATION stands for what its functions must be declared with.
// Polynomials are least-squares fits at Chebyshev nodes.

// NOLINTBEGIN(performance-move-const-arg): in generated code, a move frees a register.

// The coefficients start with the highest power's.
template <class... Rest>
HONE_APPROXIMATION Value polynomial(const Value& x, double highest, Rest... rest) {
  Value sum = highest;
  ((sum = multiply_add(std::move(sum), x, rest)), ...);
  return sum;
}

// For x from -127, where it gives 0, to 128, where it gives infinity. It is good to 8e-8.
HONE_APPROXIMATION Value exp2(Value x) {
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
  constexpr double kShifter = 0x1.8p23 + 127;
  Value shifted = x + kShifter;
  const Value fraction = std::move(x) - (shifted - kShifter);
  return polynomial(fraction, 1.34004322e-3, 9.6760371e-3, 0.0555032721, 0.240221074, 0.693147207, 1.00000008) *
         shift_left(std::move(shifted), 23);
}

HONE_APPROXIMATION Value exp(Value p) { return exp2(clamp(std::move(p) * std::numbers::log2e, -127, 128)); }

// Below 0.3, where the usual formula starts to cancel, five terms of the Taylor series are good to 6e-8.
// NaN takes the series too.
HONE_APPROXIMATION Value tanh(const Value& p) {
  const Value size = abs(p);
  Value usual = 1 - 2 / (1 + exp2(min(size * (2 * std::numbers::log2e), 64)));
  Value series = polynomial(p * p, 62.0 / 2835, -17.0 / 315, 2.0 / 15, -1.0 / 3, 1.0);
  return with_sign_of(p, select(0.3 < size, std::move(usual), size * std::move(series)));
}

// gelu(x) = max(x, 0) - s * tail(s), with s = |x|. Working from the tail keeps the relative error small for negative x
// too.
HONE_APPROXIMATION Value gelu(const Value& x) {
  constexpr double kLimit = HONE_END_OF_NORMAL_TAIL;
  const Value s = min(abs(x), kLimit);
  Value loss = exp2(s * s * (-std::numbers::log2e / 2));
  const Value t = 3 / (3 + s);
  loss = std::move(loss) * polynomial(t, HONE_NORMAL_TAIL);
  loss = zero_if(s == kLimit, std::move(loss) * (s * t));
  return zero_if(x < 0, x) - std::move(loss);
}

// NOLINTEND(performance-move-const-arg)
