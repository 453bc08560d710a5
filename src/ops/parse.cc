// Problem text to a Problem.
#include <algorithm>
#include <set>
#include <vector>

#include "base/fail.h"
#include "base/once.h"
#include "base/words.h"
#include "ops/key_reader.h"
#include "ops/keys.h"
#include "ops/operation.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

void read_types(KeyReader& keys, Problem& p) {
  if (const Word* dtype = keys.find("dtype")) {
    const std::vector<std::string> names = split(dtype->value, ':');
    if (names.size() > 2) dtype->refuse("expected one type, or two as in u8:s8");
    p.type_a = static_cast<Type>(Word{"dtype", names.front()}.choice(type_names()));
    p.type_b = static_cast<Type>(Word{"dtype", names.back()}.choice(type_names()));
  }
  p.type_d = default_out(p.type_a, p.type_b);
  p.acc = default_acc(p.type_a, p.type_b);
  keys.choice("out", p.type_d, type_names());
  keys.choice("acc", p.acc, type_names());
  keys.integer("zero_a", p.zero_a, INT32_MIN, INT32_MAX);
  keys.integer("zero_b", p.zero_b, INT32_MIN, INT32_MAX);
  keys.integer("zero_d", p.zero_d, INT32_MIN, INT32_MAX);
  if (const Word* word = keys.find("zero_inner")) p.zero_inner = word->integer(INT32_MIN, INT32_MAX);
  keys.integer("zero_c", p.zero_c, INT32_MIN, INT32_MAX);
  if (const Word* word = keys.find("out_scale")) p.out_scale = word->real();
}

// "2", "2i" or "1-2i".
std::complex<double> read_scalar(const Word& word) {
  std::string_view text = word.value;
  if (const auto real = to_real(text)) return *real;
  if (text.ends_with('i')) {
    text.remove_suffix(1);
    if (const auto imaginary = to_real(text)) return {0, *imaginary};
    for (size_t sign = text.find_first_of("+-", 1); sign < text.size(); sign = text.find_first_of("+-", sign + 1)) {
      const auto real = to_real(text.substr(0, sign)), imaginary = to_real(text.substr(sign));
      if (real && imaginary) return {*real, *imaginary};
    }
  }
  word.refuse("expected a finite number such as 0.5, or 1+2i for a complex type");
}

void read_epilogue(KeyReader& keys, Problem& p) {
  if (const Word* word = keys.find("alpha")) p.alpha = read_scalar(*word);
  if (const Word* word = keys.find("beta")) p.beta = read_scalar(*word);
  keys.flag("bias", p.bias);
  keys.flag("scale", p.scale);
  if (const Word* word = keys.find("act")) p.act = PointwiseChain::parse(*word);
  keys.flag("pre_act", p.pre_act);
  keys.flag("reduce", p.reduce);
}

void read_product_keys(KeyReader& keys, Problem& p) {
  keys.integer("lda", p.lda, 0);
  keys.integer("ldb", p.ldb, 0);
  keys.integer("ldd", p.ldd, 0);
  read_epilogue(keys, p);
  constexpr std::array<std::string_view, 2> kConstants{"none", "b"};
  keys.choice("const", p.const_b, kConstants);
}

void read_keys(KeyReader& keys, Problem& p) {
  definition_of(p).read_keys(keys, p);
  keys.integer("align", p.align, 1, kLargestAlign);
  read_types(keys, p);
  if (p.is_product()) read_product_keys(keys, p);
  if (const Word* word = keys.find("name")) p.name = word->value;
  keys.integer("count", p.count, 1, INT32_MAX);
}

// By operation. They are found by reading an empty text, which asks for every key.
const std::vector<std::set<std::string_view>>& keys_of_operations() {
  return made_once([] {
    std::vector<std::set<std::string_view>> all;
    while (all.size() < operation_names().size()) {
      Problem p;
      p.op = static_cast<Operation>(all.size());
      KeyReader keys({});
      read_keys(keys, p);
      all.emplace_back(keys.known().begin(), keys.known().end());
    }
    return all;
  });
}

}  // namespace

Names problem_keys() {
  return made_once([] {
    std::set<std::string_view> distinct;
    for (const auto& keys : keys_of_operations()) distinct.insert(keys.begin(), keys.end());
    return std::vector(distinct.begin(), distinct.end());
  });
}

bool has_key(Operation operation, std::string_view key) {
  return keys_of_operations().at(static_cast<size_t>(operation)).contains(key);
}

Problem parse_problem(std::string_view text) {
  const std::vector<std::string> words = split_words(text);
  const Names names = operation_names();
  if (words.empty()) invalid("the problem is empty: expected {}, then key=value words", fmt::join(names, " or "));
  const auto operation = std::ranges::find(names, words[0]);
  if (operation == names.end()) invalid("'{}' is no operation; {}", printable(words[0]), suggestion(words[0], names));
  Problem p;
  p.op = static_cast<Operation>(operation - names.begin());
  KeyReader keys({words.begin() + 1, words.end()});
  read_keys(keys, p);
  keys.finish(*operation);
  return with_ranges(p, keys.lower_ends());
}

}  // namespace hone::impl
