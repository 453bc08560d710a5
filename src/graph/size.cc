#include "graph/size.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "base/integers.h"
#include "graph/size_terms.h"

namespace hone::impl {

// Variables hold sizes, so some of these functions recurse. kLongestText bounds the depth.
// NOLINTBEGIN(misc-no-recursion)
struct SizeAlgebra {
  using Variable = Size::Variable;
  using Term = Size::Term;
  using Terms = Size::Terms;
  using Kind = Variable::Kind;
  using BoundsOf = SizeBounds Variable::*;
  static constexpr int64_t kClippedWidth = 4096, kLargestClipped = int64_t{1} << 60;
  static constexpr size_t kLongestText = 4096, kMostTerms = 256, kMostFactors = 32;

  [[noreturn]] static void overflow() { invalid("a size is too large"); }
  [[noreturn]] static void too_long() { invalid("the expression for a size grows too long"); }

  static int64_t sum(int64_t a, int64_t b) {
    if (__builtin_add_overflow(a, b, &a) || a == INT64_MIN) overflow();
    return a;
  }
  static int64_t times(int64_t a, int64_t b) {
    if (__builtin_mul_overflow(a, b, &a) || a == INT64_MIN) overflow();
    return a;
  }
  static int64_t saturated(__int128_t value) { return int64_t(std::clamp<__int128_t>(value, -INT64_MAX, INT64_MAX)); }

  static std::span<const Term> terms_of(const Size& size) {
    return size.terms_ ? std::span(*size.terms_) : std::span<const Term>();
  }
  static const std::string& text_of(const std::shared_ptr<const Variable>& variable) { return variable->text; }
  static bool alike(const Term& a, const Term& b) {
    return std::ranges::equal(a.factors, b.factors, {}, text_of, text_of);
  }

  // Like terms are added up, and those without factors join the constant.
  static Size collected(Terms terms, int64_t constant) {
    std::ranges::sort(terms, [](const Term& a, const Term& b) {
      return std::ranges::lexicographical_compare(a.factors, b.factors, {}, text_of, text_of);
    });
    Terms kept;
    for (Term& term : terms) {
      if (term.factors.empty()) {
        constant = sum(constant, term.coefficient);
      } else if (!kept.empty() && alike(kept.back(), term)) {
        kept.back().coefficient = sum(kept.back().coefficient, term.coefficient);
      } else {
        kept.push_back(std::move(term));
      }
    }
    std::erase_if(kept, [](const Term& term) { return term.coefficient == 0; });
    if (kept.size() > kMostTerms) too_long();
    Size size(constant);
    if (!kept.empty()) size.terms_ = std::make_shared<const Terms>(std::move(kept));
    return size;
  }

  static Terms with_constant(const Size& size) {
    Terms terms(terms_of(size).begin(), terms_of(size).end());
    if (size.constant_ != 0) terms.push_back({size.constant_, {}});
    return terms;
  }

  static Size of(Variable variable) {
    if (const auto [least, most] = variable.bounds; least == most && std::abs(most) < INT64_MAX) return least;
    if (variable.text.size() > kLongestText) too_long();
    return Size::of_variable(std::make_shared<const Variable>(std::move(variable)));
  }

  // A term saturates where at() would throw, so the bounds hold for every value that the size can have.
  static SizeBounds bounds(const Size& size, BoundsOf which = &Variable::bounds) {
    __int128_t least = size.constant_, most = size.constant_;
    for (const Term& term : terms_of(size)) {
      __int128_t low = term.coefficient, high = low;
      bool is_clipped = false;
      for (const auto& factor : term.factors) {
        const auto [first, last] = *factor.*which;
        const auto [lowest, highest] = std::minmax({low * first, low * last, high * first, high * last});
        low = saturated(lowest), high = saturated(highest);
        is_clipped = is_clipped || *factor.*which != factor->bounds;
      }
      // A product of many open ends must still have a magnitude below its bound.
      if (is_clipped) high = std::min<__int128_t>(high, kLargestClipped);
      least += low, most += high;
    }
    return {saturated(least), saturated(most)};
  }

  static int64_t value(const Variable& variable, const SizeValues& values) {
    if (variable.kind == Kind::named) return values.at(variable.index);
    const int64_t left = variable.left.at(values), right = variable.right.at(values);
    if (variable.kind == Kind::quotient) return right > 0 ? floor_div(left, right) : 0;
    return variable.kind == Kind::minimum ? std::min(left, right) : std::max(left, right);
  }

  // The variable, if the size is one variable plus a number.
  static const Variable* sole_variable(const Size& size) {
    const auto terms = terms_of(size);
    const bool is_one = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
    return is_one ? terms[0].factors[0].get() : nullptr;
  }

  static std::string operand_text(const Size& size) {
    const Variable* variable = size.constant_ == 0 ? sole_variable(size) : nullptr;
    const bool is_bare = size.terms_ ? variable != nullptr && variable->kind != Kind::quotient : size.constant_ >= 0;
    return is_bare ? size.text() : "(" + size.text() + ")";
  }

  static SizeBounds bounds_of_quotient(const Size& dividend, const Size& divisor, BoundsOf which) {
    const auto [low, high] = best_bounds(dividend, which);
    const auto [fewest, most] = best_bounds(divisor, which);
    const std::array<int64_t, 2> by{std::max<int64_t>(fewest, 1), std::max<int64_t>(most, 1)};
    int64_t least = std::min(floor_div(low, by[0]), floor_div(low, by[1]));
    int64_t largest = std::max(floor_div(high, by[0]), floor_div(high, by[1]));
    if (fewest < 1) least = std::min<int64_t>(least, 0), largest = std::max<int64_t>(largest, 0);
    return {least, largest};
  }

  static Size quotient(const Size& dividend, const Size& divisor) {
    return of({Kind::quotient, operand_text(dividend) + "/" + operand_text(divisor),
               bounds_of_quotient(dividend, divisor, &Variable::bounds),
               bounds_of_quotient(dividend, divisor, &Variable::clipped), 0, dividend, divisor});
  }

  static Size divided_by_number(const Size& dividend, int64_t divisor) {
    // Whole multiples of the divisor come out of the quotient.
    Terms whole, rest;
    for (const Term& term : terms_of(dividend)) {
      const bool divides = term.coefficient % divisor == 0;
      (divides ? whole : rest).push_back({divides ? term.coefficient / divisor : term.coefficient, term.factors});
    }
    Size outside = collected(std::move(whole), floor_div(dividend.constant_, divisor));
    if (rest.empty()) return outside;
    int64_t common = divisor;
    for (const Term& term : rest) common = std::gcd(common, term.coefficient);
    for (Term& term : rest) term.coefficient /= common;
    const int64_t remainder = (dividend.constant_ % divisor + divisor) % divisor / common;
    const Size inside = collected(std::move(rest), remainder);
    // (x / a + r) / b is (x + r a) / (a b), so a stack of strided layers keeps one quotient.
    const Variable* inner = sole_variable(inside);
    if (inner != nullptr && inner->kind == Kind::quotient && inner->right.fixed())
      return outside + (inner->left + inner->right * remainder) / (inner->right * (divisor / common));
    return outside + quotient(inside, divisor / common);
  }

  // The quotient, if the divisor is a single term that divides every term.
  static std::optional<Size> divided_by_term(const Size& dividend, const Size& divisor) {
    if (terms_of(divisor).size() != 1 || divisor.constant_ != 0) return std::nullopt;
    const Term& by = terms_of(divisor)[0];
    Terms terms = with_constant(dividend);
    for (Term& term : terms) {
      if (term.coefficient % by.coefficient != 0) return std::nullopt;
      term.coefficient /= by.coefficient;
      for (const auto& factor : by.factors) {
        const auto found = std::ranges::find(term.factors, factor->text, text_of);
        if (found == term.factors.end()) return std::nullopt;
        term.factors.erase(found);
      }
    }
    return collected(std::move(terms), 0);
  }

  // The quotient, if long division by a polynomial leaves nothing over.
  static std::optional<Size> divided_exactly(Size dividend, const Size& divisor) {
    const auto leading = [](const Size& size) {
      return collected({*std::ranges::max_element(terms_of(size), {}, [](const Term& t) { return t.factors.size(); })},
                       0);
    };
    Size result;
    for (size_t step = 0; step < kMostTerms && !dividend.fixed(); ++step) {
      const std::optional<Size> part = divided_by_term(leading(dividend), leading(divisor));
      if (!part) return std::nullopt;
      result = result + *part;
      dividend = dividend - *part * divisor;
    }
    return dividend == 0 ? std::optional(result) : std::nullopt;
  }

  // As bounds(), but they see that a quotient by a number follows its dividend, as in 2*((h+1)/2) - h.
  static SizeBounds tight_bounds(const Size& size, int depth = 3) {
    constexpr int64_t kSmall = 1 << 12;
    const SizeBounds plain = bounds(size);
    const Term* chosen = nullptr;
    for (const Term& term : terms_of(size)) {
      if (std::abs(term.coefficient) > kSmall) return plain;
      const Variable& first = *term.factors[0];
      const bool suits = term.factors.size() == 1 && first.kind == Kind::quotient && first.right.fixed() &&
                         first.right.constant_ <= kSmall && std::abs(first.left.constant_) <= kSmall;
      if (suits && (chosen == nullptr || first.text.size() > chosen->factors[0]->text.size())) chosen = &term;
    }
    if (chosen == nullptr || depth == 0 || terms_of(size).size() == 1) return plain;
    const Variable& ratio = *chosen->factors[0];
    const auto is_large = [](const Term& term) { return std::abs(term.coefficient) > kSmall; };
    if (std::abs(size.constant_) > INT32_MAX || std::ranges::any_of(terms_of(ratio.left), is_large)) return plain;
    // The divisor times the quotient is the dividend less a remainder.
    const int64_t divisor = ratio.right.constant_, remainders = -chosen->coefficient * (divisor - 1);
    const auto [low, high] =
        tight_bounds((size - collected({*chosen}, 0)) * divisor + ratio.left * chosen->coefficient, depth - 1);
    // A bound that has saturated says nothing of a multiple of the size.
    const auto is_exact = [](int64_t bound) { return std::abs(bound) < INT64_MAX / 2; };
    return {is_exact(low) ? std::max(plain.first, -floor_div(-low - std::min<int64_t>(remainders, 0), divisor))
                          : plain.first,
            is_exact(high) ? std::min(plain.second, floor_div(high + std::max<int64_t>(remainders, 0), divisor))
                           : plain.second};
  }

  static SizeBounds best_bounds(const Size& size, BoundsOf which) {
    const SizeBounds own = bounds(size, which), tight = tight_bounds(size);
    return {std::max(own.first, tight.first), std::min(own.second, tight.second)};
  }

  static Size extreme(Kind kind, const Size& one, const Size& other) {
    const bool is_minimum = kind == Kind::minimum;
    const auto [low, high] = tight_bounds(one - other);
    if (high <= 0) return is_minimum ? one : other;
    if (low >= 0) return is_minimum ? other : one;
    const auto pick = [&](int64_t a, int64_t b) { return is_minimum ? std::min(a, b) : std::max(a, b); };
    const auto picked = [&](BoundsOf which) {
      const SizeBounds a = best_bounds(one, which), b = best_bounds(other, which);
      return SizeBounds(pick(a.first, b.first), pick(a.second, b.second));
    };
    const std::string first = one.text(), second = other.text();
    return of({kind,
               fmt::format("{}({},{})", is_minimum ? "min" : "max", std::min(first, second), std::max(first, second)),
               picked(&Variable::bounds), picked(&Variable::clipped), 0, one, other});
  }

  static Size named(const NamedSize& size, size_t index) {
    const int64_t clipped = size.most == kOpenEnd ? std::min(size.least + kClippedWidth, kOpenEnd) : size.most;
    return of({Kind::named, size.name, {size.least, size.most}, {size.least, clipped}, index});
  }
};

Size::Size(const NamedSize& named, size_t index) : Size(SizeAlgebra::named(named, index)) {}

int64_t Size::least() const { return SizeAlgebra::tight_bounds(*this).first; }
int64_t Size::most() const { return SizeAlgebra::tight_bounds(*this).second; }
int64_t Size::magnitude() const { return SizeAlgebra::best_bounds(*this, &Variable::clipped).second; }

int64_t Size::at(const SizeValues& values) const {
  int64_t total = constant_;
  for (const Term& term : SizeAlgebra::terms_of(*this)) {
    int64_t part = term.coefficient;
    for (const auto& factor : term.factors) part = SizeAlgebra::times(part, SizeAlgebra::value(*factor, values));
    total = SizeAlgebra::sum(total, part);
  }
  return total;
}

int64_t Size::common_factor() const {
  int64_t common = std::gcd(constant_, 0);
  for (const Term& term : SizeAlgebra::terms_of(*this)) common = std::gcd(common, term.coefficient);
  return common;
}

std::string Size::text() const {
  std::string text;
  for (const Term& term : SizeAlgebra::terms_of(*this)) {
    if (term.coefficient < 0 || !text.empty()) text += term.coefficient < 0 ? '-' : '+';
    if (std::abs(term.coefficient) != 1) text += fmt::format("{}*", std::abs(term.coefficient));
    const bool stands_alone = term.coefficient == 1 && term.factors.size() == 1;
    for (const auto& factor : term.factors) {
      if (&factor != term.factors.data()) text += '*';
      text += factor->kind == Variable::Kind::quotient && !stands_alone ? "(" + factor->text + ")" : factor->text;
    }
  }
  if (text.empty()) return std::to_string(constant_);
  return constant_ == 0 ? text : fmt::format("{}{:+}", text, constant_);
}

Size operator+(const Size& one, const Size& other) {
  const int64_t constant = SizeAlgebra::sum(one.constant_, other.constant_);
  if (!one.terms_ || !other.terms_) {
    Size result = one.terms_ ? one : other;
    result.constant_ = constant;
    return result;
  }
  Size::Terms terms = *one.terms_;
  terms.insert(terms.end(), other.terms_->begin(), other.terms_->end());
  return SizeAlgebra::collected(std::move(terms), constant);
}

Size operator*(const Size& one, const Size& other) {
  if (!one.terms_ && !other.terms_) return SizeAlgebra::times(one.constant_, other.constant_);
  if (one == 1 || other == 1) return one == 1 ? other : one;
  Size::Terms terms;
  const Size::Terms right = SizeAlgebra::with_constant(other);
  for (const Size::Term& a : SizeAlgebra::with_constant(one)) {
    for (const Size::Term& b : right) {
      Size::Term& term = terms.emplace_back(Size::Term{SizeAlgebra::times(a.coefficient, b.coefficient), {}});
      std::ranges::merge(a.factors, b.factors, std::back_inserter(term.factors), {}, SizeAlgebra::text_of,
                         SizeAlgebra::text_of);
      if (term.factors.size() > SizeAlgebra::kMostFactors) SizeAlgebra::too_long();
    }
  }
  return SizeAlgebra::collected(std::move(terms), 0);
}

bool operator==(const Size& one, const Size& other) {
  const auto same = [](const Size::Term& a, const Size::Term& b) {
    return a.coefficient == b.coefficient && SizeAlgebra::alike(a, b);
  };
  return one.constant_ == other.constant_ &&
         (one.terms_ == other.terms_ ||
          std::ranges::equal(SizeAlgebra::terms_of(one), SizeAlgebra::terms_of(other), same));
}

Size operator/(const Size& dividend, const Size& divisor) {
  if (const std::optional<int64_t> number = divisor.fixed()) {
    if (*number <= 0) invalid("a size is divided by {}", *number);
    return SizeAlgebra::divided_by_number(dividend, *number);
  }
  const std::optional<Size> exact = SizeAlgebra::divided_exactly(dividend, divisor);
  return exact ? *exact : SizeAlgebra::quotient(dividend, divisor);
}
// NOLINTEND(misc-no-recursion)

Size smaller(const Size& one, const Size& other) {
  return SizeAlgebra::extreme(SizeAlgebra::Kind::minimum, one, other);
}
Size larger(const Size& one, const Size& other) { return SizeAlgebra::extreme(SizeAlgebra::Kind::maximum, one, other); }

}  // namespace hone::impl
