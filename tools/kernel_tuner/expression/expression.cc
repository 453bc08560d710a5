#include "tools/kernel_tuner/expression/expression.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/words.h"
#include "tools/kernel_tuner/expression/nodes.h"
#include "tools/kernel_tuner/expression/tokens.h"

// NOLINTBEGIN(misc-no-recursion): kDeepest bounds it.
namespace hone::impl {

namespace {

using nodes::Chain;
using nodes::Clause;
using nodes::constant;
using nodes::from_the_left;
using nodes::list_of;

constexpr int kDeepest = 100;
// From the loosest to the tightest. All of them group from the left.
constexpr std::array<std::array<std::string_view, 4>, 6> kLevels{
    {{"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "//", "%"}}};
constexpr auto kComparisons = std::to_array<std::string_view>({"==", "!=", "<", "<=", ">", ">=", "in"});
constexpr auto kKeywords = std::to_array<std::string_view>({"and", "or", "not", "in", "if", "else", "for", "lambda"});

}  // namespace

// Recursive descent, by Python's grammar. Each rule returns the function that evaluates what it has read.
class Expression::Parser {
 public:
  Parser(Expression& result, const Scope& scope) : result_(result), scope_(scope), tokens_(tokens_of(result.text_)) {}

  Node whole() { return group(""); }

 private:
  std::string_view peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)].text; }
  bool take(std::string_view text) { return peek() == text && (++at_, true); }
  bool next_is_one_of(Names names) const { return !peek().empty() && std::ranges::find(names, peek()) != names.end(); }
  bool next_is_name() const { return is_identifier(peek()) && !next_is_one_of(kKeywords) && !tokens_[at_].literal; }
  std::string column() const { return fmt::format("column {}", tokens_[at_].column); }

  [[noreturn]] void refuse(std::string_view expected) const {
    const bool is_c = peek() == "&&" || peek() == "||" || peek() == "!";
    invalid("{}: expected {}, not {}{}", column(), expected,
            peek().empty() ? "the end" : fmt::format("'{}'", printable(peek())),
            is_c ? "; this is Python, so write and, or, not" : "");
  }

  void expect(std::string_view text) {
    if (!take(text)) refuse(text.empty() ? "an operator or the end" : fmt::format("'{}'", text));
  }

  void descend() {
    if (++depth_ > kDeepest) invalid("{}: this is nested more than {} deep", column(), kDeepest);
  }

  Node nested(Node (Parser::*rule)()) {
    descend();
    Node node = (this->*rule)();
    --depth_;
    return node;
  }

  Node conditional() {
    Node chosen = disjunction();
    if (!take("if")) return chosen;
    Node test = disjunction();
    expect("else");
    return nodes::conditional(std::move(chosen), std::move(test), nested(&Parser::conditional));
  }

  Node logical(std::string_view word, bool decisive, Node (Parser::*rule)()) {
    std::vector<Node> operands;
    do operands.push_back((this->*rule)());
    while (take(word));
    return nodes::logical(std::move(operands), decisive);
  }
  Node disjunction() { return logical("or", true, &Parser::conjunction); }
  Node conjunction() { return logical("and", false, &Parser::negation); }

  Node negation() { return take("not") ? nodes::negation(nested(&Parser::negation)) : comparison(); }

  Node comparison() {
    Node first = binary(0);
    Chain links;
    while (next_is_one_of(kComparisons) || (peek() == "not" && peek(1) == "in")) {
      const Operator compare = operator_named(take("not") ? "not in" : peek());
      ++at_;
      links.emplace_back(compare, binary(0));
    }
    return nodes::comparison(std::move(first), std::move(links));
  }

  Node binary(size_t level) {
    if (level == kLevels.size()) return unary();
    Node first = binary(level + 1);
    Chain rest;
    while (next_is_one_of(kLevels[level])) {
      const Operator apply = operator_named(tokens_[at_++].text);
      rest.emplace_back(apply, binary(level + 1));
    }
    return from_the_left(std::move(first), std::move(rest));
  }

  Node unary() {
    const auto from = [&](int64_t left, std::string_view sign) {
      return from_the_left(constant(Object(left)), {{operator_named(sign), nested(&Parser::unary)}});
    };
    if (take("-")) return from(0, "-");
    if (take("+")) return from(0, "+");
    if (take("~")) return from(-1, "^");
    Node base = subscripted();
    return take("**") ? from_the_left(std::move(base), {{operator_named("**"), nested(&Parser::unary)}}) : base;
  }

  Node subscripted() {
    Node list = atom();
    Chain indices;
    for (; take("["); expect("]")) indices.emplace_back(element_of, nested(&Parser::conditional));
    return from_the_left(std::move(list), std::move(indices));
  }

  Node atom() {
    if (tokens_[at_].literal) return constant(*tokens_[at_++].literal);
    if (take("(")) return group(")");
    if (take("[")) return display("]");
    if (take("{")) return display("}");
    if (!next_is_name()) refuse("a value");
    if (peek() == "math" && peek(1) == "." && peek(3) == "(") at_ += 2;
    return peek(1) == "(" ? call() : name(peek(1) == "[");
  }

  Node name(bool as_list) {
    const std::string where = column();
    const std::string_view word = tokens_[at_++].text;
    for (size_t i = variables_.size(); i-- > 0;) {
      if (variables_[i] == word) return [i](Frame& frame) { return frame.variables[i]; };
    }
    if (scope_.has_index && word == "i") return [](Frame& frame) { return Object(frame.index); };
    const auto knob = std::ranges::find(scope_.knobs, word, &Dimension::name);
    if (knob != scope_.knobs.end()) return knob_at(knob - scope_.knobs.begin(), as_list);
    if (const auto found = scope_.constants.find(word); found != scope_.constants.end()) return constant(found->second);
    std::vector<std::string_view> names = variables_;
    if (scope_.has_index) names.emplace_back("i");
    for (const Dimension& each : scope_.knobs) names.push_back(each.name);
    for (const auto& each : scope_.constants) names.push_back(each.first);
    invalid("{}: the name '{}' is unknown; {}", where, printable(word),
            names.empty() ? "a string needs quotes" : suggestion(word, names));
  }

  Node knob_at(size_t knob, bool as_list) {
    const auto [place, is_new] = knob_values_.try_emplace(knob);
    if (is_new) {
      Object::List values;
      for (const Value& value : scope_.knobs[knob].values) values.push_back(Object::of(value));
      place->second = Object(std::move(values));
    }
    (as_list ? result_.lists_ : result_.uses_).insert(knob);
    return as_list ? constant(place->second) : nodes::knob(knob, place->second);
  }

  Node call() {
    const std::string where = column();
    const Builtin& builtin = *at_place(where, [&] { return &builtin_named(peek()); });
    at_ += 2;
    std::vector<Node> arguments;
    if (builtin.takes_list && next_is_name() && peek(1) == ")") {
      arguments.push_back(name(true));
      expect(")");
    } else {
      arguments = loop_ahead() ? std::vector{comprehension(")")} : items(")");
    }
    if (arguments.size() < builtin.fewest || arguments.size() > builtin.most)
      invalid("{}: {}() does not take {} arguments", where, builtin.name, arguments.size());
    return nodes::call(builtin, std::move(arguments));
  }

  std::vector<Node> items(std::string_view closer) {
    std::vector<Node> found;
    while (peek() != closer) {
      found.push_back(nested(&Parser::conditional));
      if (!take(",")) break;
    }
    expect(closer);
    return found;
  }

  Node display(std::string_view closer) { return loop_ahead() ? comprehension(closer) : list_of(items(closer)); }

  // Without a comma, brackets only group.
  Node group(std::string_view closer) {
    if (peek().empty()) refuse("a value");
    if (loop_ahead()) return comprehension(closer);
    std::vector<Node> found = items(closer);
    return found.size() == 1 && tokens_[at_ - 2].text != "," ? std::move(found.front()) : list_of(std::move(found));
  }

  // The place of the `for` that follows the first item within these brackets, if one does.
  std::optional<size_t> loop_ahead() const {
    int depth = 0;
    for (size_t i = at_; i < tokens_.size() && depth >= 0; ++i) {
      const std::string_view text = tokens_[i].text;
      if (depth == 0 && (text == "for" || text == ",")) return text == "for" ? std::optional(i) : std::nullopt;
      depth += text == "(" || text == "[" || text == "{" ? 1 : text == ")" || text == "]" || text == "}" ? -1 : 0;
    }
    return std::nullopt;
  }

  // The clauses are read first, as they give the element its names.
  Node comprehension(std::string_view closer) {
    const size_t start = std::exchange(at_, *loop_ahead()), outer_variables = variables_.size();
    const int outer_depth = depth_;
    std::vector<Clause> clauses;
    while (peek() == "for" || peek() == "if") {
      descend();
      if (take("if")) {
        clauses.push_back({false, disjunction()});
        continue;
      }
      expect("for");
      if (!next_is_name()) refuse("a name");
      const std::string_view variable = tokens_[at_++].text;
      expect("in");
      clauses.push_back({true, disjunction()});
      variables_.push_back(variable);
    }
    expect(closer);
    const size_t end = std::exchange(at_, start);
    Node element = conditional();
    expect("for");
    at_ = end;
    depth_ = outer_depth;
    variables_.resize(outer_variables);
    return nodes::comprehension(std::move(element), std::move(clauses));
  }

  Expression& result_;
  const Scope& scope_;
  const std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  std::vector<std::string_view> variables_;
  std::map<size_t, Object> knob_values_;
};

Expression::Expression(std::string text, const Scope& scope, std::string place)
    : text_(std::move(text)), place_(std::move(place)) {
  root_ = at_place(place_, [&] { return Parser(*this, scope).whole(); });
}

Object Expression::evaluate(const Point& point, int64_t index) const {
  Frame frame{point, index};
  return at_place(place_, [&] { return root_(frame); });
}

Outlook Expression::foresee(const Point& point) const {
  std::string residue;
  Frame frame{point, 0, &residue};
  try {
    const Object value = frame.get(root_);
    return {!value.is_unknown() && !value.truth(), std::move(residue)};
  } catch (const Error&) {
    return {};  // It was too much work.
  }
}

int64_t Expression::count(const Point& point, int64_t least) const {
  const Object value = evaluate(point);
  const int64_t whole = at_place(place_, [&] { return value.whole(); });
  if (whole < least) invalid("{}: '{}' is {}, and must be at least {}", place_, printable(text_), whole, least);
  return whole;
}

}  // namespace hone::impl
// NOLINTEND(misc-no-recursion)
