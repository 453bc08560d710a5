// The operators that multiply matrices.
#include <algorithm>
#include <cctype>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

// A tensor with a label for each axis. Those that an ellipsis stands for are digits, counted from its end.
struct Labelled {
  Value value;
  std::string labels;

  // With its axes in this order.
  Value arranged(const std::string& wanted) const {
    Axes order;
    for (const char label : wanted) order.push_back(int64_t(labels.find(label)));
    return transpose(value, order);
  }
};

bool holds(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

// Those of `labels` that are, or are not, among `others`.
std::string among(std::string labels, std::string_view others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return holds(others, label) != wanted; });
  return labels;
}

std::string spelled_labels(std::string term, size_t dotted) {
  const size_t dots = term.find("...");
  const std::string letters = dots == std::string::npos ? term : std::string(term).erase(dots, 3);
  if (!std::ranges::all_of(letters, [](unsigned char c) { return std::isalpha(c) != 0; }))
    invalid("'{}' is no term of an equation", printable(term));
  if (dots != std::string::npos) term.replace(dots, 3, std::string("76543210").substr(kMostAxes - dotted));
  for (const char label : term) {
    if (std::ranges::count(term, label) > 1) lacks("diagonals, as in '{}'", printable(letters));
  }
  return term;
}

Labelled summed_except(const Labelled& x, const std::string& needed) {
  Axes axes;
  for (const char label : among(x.labels, needed, false)) axes.push_back(int64_t(x.labels.find(label)));
  return {reduce(x.value, Reduction::sum, axes, false), among(x.labels, needed)};
}

Labelled contracted(Labelled a, Labelled b, const std::string& needed) {
  a = summed_except(a, b.labels + needed);
  b = summed_except(b, a.labels + needed);
  const std::string shared = among(a.labels, b.labels), batch = among(shared, needed),
                    inner = among(shared, needed, false);
  const std::string rows = among(a.labels, shared, false), columns = among(b.labels, shared, false);
  Value left = a.arranged(batch + rows + inner), right = b.arranged(batch + inner + columns);
  const size_t lead = batch.size();
  // A summed axis of size 1 broadcasts, which must happen before those axes become one.
  left = broadcast(left, part_of(right.shape(), lead, lead + inner.size()));
  right = broadcast(right, joined(part_of(left.shape(), lead + rows.size()), Shape(columns.size(), 1)));
  const Shape m = part_of(left.shape(), lead, lead + rows.size()), n = part_of(right.shape(), lead + inner.size());
  left = reshape(left,
                 joined(part_of(left.shape(), 0, lead), {product(m), product(part_of(left.shape(), lead + m.size()))}));
  right = reshape(right, joined(part_of(right.shape(), 0, lead),
                                {product(part_of(right.shape(), lead, lead + inner.size())), product(n)}));
  const Value result = inner.empty() ? left * right : matmul(left, right);
  return {reshape(result, joined(joined(part_of(result.shape(), 0, lead), m), n)), batch + rows + columns};
}

Values einsum(const Node& node) {
  auto equation = node.get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms = split(equation.substr(0, arrow), ',');
  if (terms.size() != node.all().size())
    invalid("its equation has {} terms for {} inputs", terms.size(), node.all().size());
  std::vector<Labelled> operands;
  std::string all;
  size_t most_dotted = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t rank = node[i].rank(), dotted = rank - std::min(rank, among(terms[i], ".", false).size());
    operands.push_back({node[i], spelled_labels(terms[i], dotted)});
    if (operands.back().labels.size() != rank) invalid("'{}' does not suit {} axes", printable(terms[i]), rank);
    most_dotted = std::max(most_dotted, dotted);
    all += operands.back().labels;
  }
  std::string once = all;
  std::erase_if(once, [&](unsigned char c) { return std::isdigit(c) != 0 || std::ranges::count(all, c) > 1; });
  std::ranges::sort(once);
  const std::string wanted =
      spelled_labels(arrow == std::string::npos ? "..." + once : equation.substr(arrow + 2), most_dotted);
  if (among(wanted, all) != wanted) invalid("its result has a label that no input has");
  Labelled total = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = wanted;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    total = contracted(total, operands[i], needed);
  }
  return {summed_except(total, wanted).arranged(wanted)};
}

constexpr Rule kProductRules[] = {
    {"Einsum", 12, kAnyNumber, "equation", einsum},
    {"Gemm", 1, 3, "alpha beta broadcast transA transB", [](const Node& node) { return Values{gemm_of(node)}; }},
    {"MatMul", 1, 2, "", [](const Node& node) { return Values{weighted(node[0], node[1])}; }},
};

}  // namespace

Value gemm_of(const Node& node) {
  if (node[1].rank() != 2) invalid("its second input has {} axes, and must be a matrix", node[1].rank());
  const Value a = node.flag("transA") && node[0].rank() > 1 ? swap_axes(node[0], -2, -1) : node[0];
  const Value result = weighted(a, node[1], node.flag("transB")) * node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  return node.has(2) && beta != 0 ? result + node[2] * beta : result;
}

Rules product_rules() { return kProductRules; }

}  // namespace hone::impl::translation
