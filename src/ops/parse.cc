// Problem text to a Problem.
#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/once.h"
#include "base/words.h"
#include "ops/keys.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

constexpr int64_t kLargest = int64_t{1} << 48;

// "7" or "1..512", as its lower and its upper end.
std::pair<Word, Word> ends_of(const std::string& key, const std::string& text) {
  const size_t dots = text.find("..");
  if (dots == std::string::npos) return {{key, text}, {key, text}};
  const std::string least = text.substr(0, dots), most = text.substr(dots + 2);
  if (!to_integer(least) || !to_integer(most) || to_integer(least) > to_integer(most))
    Word{key, text}.refuse("expected a range of whole numbers with the smaller first, such as 1..512");
  return {{key, least}, {key, most}};
}

void refuse_range(const Word& word) {
  if (word.value.find("..") != std::string::npos) word.refuse("only a batch, m and the sizes of 'in' may be ranges");
}

// The words of one problem. Asking for a key marks it as known, so that what is left over can be refused.
class Keys {
 public:
  explicit Keys(std::span<const std::string> texts) {
    for (const std::string& text : texts) {
      const Word word = to_word(text);
      if (!words_.emplace(word.key, word).second) invalid("the key '{}' is given twice", printable(word.key));
    }
  }

  const Word* find(std::string_view key) {
    known_.push_back(key);
    const auto found = words_.find(key);
    return found == words_.end() ? nullptr : &found->second;
  }

  void integer(std::string_view key, int64_t& value, int64_t least, int64_t most = kLargest) {
    const Word* word = find(key);
    if (word == nullptr) return;
    refuse_range(*word);
    value = word->integer(least, most);
  }

  // A size that may be a range, of which `value` takes the upper end. `place` is its place in RuntimeSizes.
  void runtime_size(std::string_view key, int64_t& value, size_t place) {
    const Word* word = find(key);
    if (word == nullptr) return;
    const auto [least, most] = ends_of(word->key, word->value);
    lower_ends[place] = least.integer(0, kLargest);
    value = most.integer(0, kLargest);
  }

  void flag(std::string_view key, bool& value) {
    if (const Word* word = find(key)) value = word->flag();
  }

  template <class Enum>
  void choice(std::string_view key, Enum& value, Names names) {
    if (const Word* word = find(key)) value = static_cast<Enum>(word->choice(names));
  }

  Names known() const { return known_; }

  // Unknown keys come first: a needed key that seems to be missing is often only misspelt.
  void finish(std::string_view operation, std::initializer_list<std::string_view> needed) const {
    for (const auto& [key, word] : words_) {
      if (std::ranges::find(known_, key) == known_.end()) {
        invalid("{}={}: {} has no key '{}'; {}", printable(key), printable(word.value), operation, printable(key),
                suggestion(key, known_));
      }
    }
    for (const std::string_view key : needed) {
      if (!words_.contains(key)) invalid("{} needs the key '{}'", operation, key);
    }
  }

  RuntimeSizes lower_ends{1, 1, 1, 1};

 private:
  std::map<std::string, Word, std::less<>> words_;
  std::vector<std::string_view> known_;
};

void read_extents(const Word* word, int rank, int64_t least, Spatial& sizes) {
  if (word == nullptr || rank == 0) return;
  refuse_range(*word);
  const std::vector<std::string> parts = split(word->value, 'x');
  if (parts.size() != 1 && std::ssize(parts) != rank) {
    word->refuse(rank == 1 ? "expected one number, as 'in' has"
                           : fmt::format("expected one number, or {} joined by x as 'in' has", rank));
  }
  for (int i = 0; i < rank; ++i) {
    const auto value = to_integer(parts[parts.size() == 1 ? 0 : i]);
    if (!value || *value < least || *value > kLargest) {
      word->refuse(fmt::format("expected whole numbers from {} to 2^48, joined by x", least < 0 ? "-2^48" : "1"));
    }
    sizes[kAxes - rank + i] = *value;
  }
}

void read_conv(Keys& keys, ConvShape& s) {
  keys.choice("dir", s.dir, kDirectionNames);
  keys.runtime_size("n", s.n, 0);
  keys.integer("c", s.c, 1);
  keys.integer("k", s.k, 1);
  if (const Word* in = keys.find("in")) {
    const std::vector<std::string> axes = split(in->value, 'x');
    if (axes.size() > kAxes) in->refuse("expected W, HxW or DxHxW");
    s.rank = static_cast<int>(axes.size());
    Word lower{in->key, ""}, upper = lower;
    for (const std::string& axis : axes) {
      const auto [least, most] = ends_of(in->key, axis);
      lower.value += (&axis == axes.data() ? "" : "x") + least.value;
      upper.value += (&axis == axes.data() ? "" : "x") + most.value;
    }
    read_extents(&lower, s.rank, 1, s.in);
    std::ranges::copy(s.in, keys.lower_ends.begin() + 1);
    read_extents(&upper, s.rank, 1, s.in);
  }
  read_extents(keys.find("filter"), s.rank, 1, s.filter);
  read_extents(keys.find("stride"), s.rank, 1, s.stride);
  read_extents(keys.find("dilation"), s.rank, 1, s.dilation);
  read_extents(keys.find("pad"), s.rank, -kLargest, s.pad);
  s.pad_end = s.pad;
  read_extents(keys.find("pad_end"), s.rank, -kLargest, s.pad_end);
  keys.integer("groups", s.groups, 1);
  keys.flag("flip", s.flip);
  keys.choice("layout", s.layout, kLayoutNames);
}

void read_gemm(Keys& keys, GemmShape& s) {
  keys.runtime_size("batch", s.batch, 0);
  keys.runtime_size("m", s.m, kAxes);
  keys.integer("n", s.n, 1);
  keys.integer("k", s.k, 1);
  keys.choice("a", s.a, kOrderNames);
  keys.choice("b", s.b, kOrderNames);
  keys.choice("d", s.d, kOrderNames);
  keys.integer("stride_a", s.stride_a, 0);
  keys.integer("stride_b", s.stride_b, 0);
  keys.integer("stride_d", s.stride_d, 0);
}

void read_types(Keys& keys, Problem& p) {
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

void read_epilogue(Keys& keys, Problem& p) {
  if (const Word* word = keys.find("alpha")) p.alpha = read_scalar(*word);
  if (const Word* word = keys.find("beta")) p.beta = read_scalar(*word);
  keys.flag("bias", p.bias);
  keys.flag("scale", p.scale);
  keys.choice("act", p.act, kActivationNames);
  keys.flag("pre_act", p.pre_act);
  keys.flag("reduce", p.reduce);
}

void read_keys(Keys& keys, Problem& p) {
  p.is_conv() ? read_conv(keys, p.conv) : read_gemm(keys, p.gemm);
  keys.integer("lda", p.lda, 0);
  keys.integer("ldb", p.ldb, 0);
  keys.integer("ldd", p.ldd, 0);
  keys.integer("align", p.align, 1, kLargestAlign);
  read_types(keys, p);
  read_epilogue(keys, p);
  constexpr std::array<std::string_view, 2> kConstants{"none", "b"};
  keys.choice("const", p.const_b, kConstants);
  if (const Word* word = keys.find("name")) p.name = word->value;
  keys.integer("count", p.count, 1, INT32_MAX);
}

// Reading no words at all asks for every key.
Keys keys_asked_by(std::initializer_list<Operation> operations) {
  Keys keys({});
  for (const Operation operation : operations) {
    Problem p;
    p.op = operation;
    read_keys(keys, p);
  }
  return keys;
}

}  // namespace

Names problem_keys() {
  return made_once([] {
    const Keys keys = keys_asked_by({Operation::conv, Operation::gemm});
    const std::set distinct(keys.known().begin(), keys.known().end());
    return std::vector(distinct.begin(), distinct.end());
  });
}

bool has_key(Operation operation, std::string_view key) {
  const auto& [of_conv, of_gemm] =
      made_once([] { return std::pair(keys_asked_by({Operation::conv}), keys_asked_by({Operation::gemm})); });
  return std::ranges::count((operation == Operation::conv ? of_conv : of_gemm).known(), key) > 0;
}

Problem parse_problem(std::string_view text) {
  const std::vector<std::string> words = split_words(text);
  if (words.empty()) invalid("the problem is empty: expected conv or gemm, then key=value words");
  const auto operation = std::ranges::find(kOperationNames, words[0]);
  if (operation == kOperationNames.end()) {
    invalid("'{}' is no operation; {}", printable(words[0]), suggestion(words[0], kOperationNames));
  }
  Problem p;
  p.op = static_cast<Operation>(operation - kOperationNames.begin());
  Keys keys({words.begin() + 1, words.end()});
  read_keys(keys, p);
  p.is_conv() ? keys.finish("conv", {"c", "k", "in"}) : keys.finish("gemm", {"m", "n", "k"});
  return with_ranges(p, keys.lower_ends);
}

}  // namespace hone::impl
