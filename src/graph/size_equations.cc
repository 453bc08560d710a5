// Solving for a variable of a size, and replacing it.
#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "graph/size_terms.h"

namespace hone::impl {

Size Size::of_variable(std::shared_ptr<const Variable> variable) {
  Size size;
  size.terms_ = std::make_shared<const Terms>(Terms{{1, {std::move(variable)}}});
  return size;
}

// NOLINTBEGIN(misc-no-recursion): the length of a variable's text bounds the depth.
bool Size::holds(const Variable& wanted) const {
  const auto is_in = [&](const std::shared_ptr<const Variable>& factor) {
    return factor->text == wanted.text || factor->left.holds(wanted) || factor->right.holds(wanted);
  };
  return terms_ &&
         std::ranges::any_of(*terms_, [&](const Term& term) { return std::ranges::any_of(term.factors, is_in); });
}

Size Size::replaced(const SizeReplacement& replacement) const {
  const Variable& wanted = *replacement.variable.terms_->front().factors.front();
  if (!holds(wanted)) return *this;
  const auto new_factor = [&](const std::shared_ptr<const Variable>& factor) {
    if (factor->text == wanted.text) return replacement.value;
    if (factor->kind == Variable::Kind::named) return of_variable(factor);
    const Size left = factor->left.replaced(replacement), right = factor->right.replaced(replacement);
    if (factor->kind == Variable::Kind::quotient) return right.most() > 0 ? left / right : Size(0);
    return factor->kind == Variable::Kind::minimum ? smaller(left, right) : larger(left, right);
  };
  Size total = constant_;
  for (const Term& term : *terms_) {
    Size part = term.coefficient;
    for (const auto& factor : term.factors) part = part * new_factor(factor);
    total = total + part;
  }
  return total;
}
// NOLINTEND(misc-no-recursion)

std::optional<SizeReplacement> Size::solved() const {
  if (!terms_) return std::nullopt;
  std::optional<SizeReplacement> best;
  std::tuple<bool, int64_t, size_t> best_rank;
  for (const Term& term : *terms_) {
    if (std::abs(term.coefficient) != 1 || term.factors.size() != 1) continue;
    const Variable& variable = *term.factors[0];
    const Size value = of_variable(term.factors[0]) - *this * term.coefficient;
    // A difference would be harder to reason with than the variable is.
    const auto is_subtracted = [](const Term& each) { return each.coefficient < 0; };
    if (!value.terms_ || value.holds(variable) || std::ranges::any_of(*value.terms_, is_subtracted)) continue;
    // The variable that is replaced is the one of which the least is known.
    const std::tuple rank(variable.kind != Variable::Kind::named, variable.bounds.second, variable.index);
    if (best && rank <= best_rank) continue;
    best = {of_variable(term.factors[0]), value};
    best_rank = rank;
  }
  return best;
}

bool Size::is_named() const {
  return terms_ && constant_ == 0 && terms_->size() == 1 && terms_->front().coefficient == 1 &&
         terms_->front().factors.size() == 1 && terms_->front().factors[0]->kind == Variable::Kind::named;
}

}  // namespace hone::impl
