#include "tools/formats/lists/csv_values.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "base/table/cells.h"
#include "ops/text.h"
#include "tools/formats/lists/reading.h"
#include "tools/formats/lists/shapes.h"

namespace hone::impl::lists {
namespace {

// Each has its words between blanks. The first of the values is hone's own.
struct Synonyms {
  std::string_view keys, values;
};

constexpr std::string_view kTypeKeys = " dtype out acc ";
constexpr auto kSynonyms = std::to_array<Synonyms>({
    {kTypeKeys, " f64 fp64 float64 double "},
    {kTypeKeys, " f32 fp32 float32 float single "},
    {kTypeKeys, " tf32 tfloat32 tensorfloat32 "},
    {kTypeKeys, " f16 fp16 float16 half "},
    {kTypeKeys, " bf16 bfp16 bfloat16 "},
    {kTypeKeys, " s8 i8 int8 qint8 "},
    {kTypeKeys, " u8 uint8 quint8 "},
    {kTypeKeys, " s4 i4 int4 "},
    {kTypeKeys, " u4 uint4 "},
    {kTypeKeys, " s32 i32 int32 qint32 "},
    {kTypeKeys, " cf16 complex32 chalf "},
    {kTypeKeys, " cf32 complex64 cfloat "},
    {kTypeKeys, " cf64 complex128 cdouble "},
    {" op ", " conv conv1d conv2d conv3d convolution "},
    {" op ", " gemm matmul mm bmm linear "},
    {" op ", " attention sdpa "},
    {" dir ", " fprop fwd forward "},
    {" dir ", " dgrad bwd_d bwd_data backward_data "},
    {" dir ", " wgrad wrw bwd_w bwd_weights backward_weights "},
    {" layout ", " nhwc nwc ndhwc channels_last channels_last_3d "},
    {" layout ", " nchw ncw ncl ncdhw channels_first contiguous_format "},
    {" a b d ", " row row_major rowmajor "},
    {" a b d ", " col column col_major colmajor column_major columnmajor "},
    {" act ", " none identity linear "},
    {" act ", " relu "},
    {" act ", " relu6 "},
    {" act ", " silu swish "},
    {" act ", " gelu gelu_erf "},
    {" act ", " gelu_tanh gelu_new gelu_pytorch_tanh fastgelu "},
    {" act ", " sigmoid logistic "},
    {" act ", " tanh "},
    {" act ", " hard_sigmoid hardsigmoid hsigmoid h_sigmoid "},
    {" act ", " hard_swish hardswish hswish h_swish "},
    {" act ", " leaky_relu leakyrelu "},
    {" act ", " clip hardtanh hard_tanh "},
});

// `words` start and end with a blank.
bool is_listed(std::string_view word, std::string_view words) {
  if (word.empty() || word.find(' ') != std::string_view::npos) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    if (words[at - 1] == ' ' && words[at + word.size()] == ' ') return true;
  }
  return false;
}

// Python prints torch.float16, <class 'numpy.float32'>, dtype('int8') and ReLU(inplace=True).
std::string bare_name(std::string text) {
  static const RE2 printed(R"((?:.*')?(?:[a-z_]+\.)*([a-z][\w -]*)(?:'.*|\((?:inplace=\w+)?\))?)");
  if (std::string name; text.find_first_of(".('") != std::string::npos && RE2::FullMatch(text, printed, &name))
    text = name;
  std::ranges::replace_if(
      text, [](char c) { return c == ' ' || c == '-'; }, '_');
  return text;
}

std::string own_word(std::string_view key, const std::string& text) {
  const std::string name = bare_name(text);
  for (const auto& [keys, values] : kSynonyms) {
    if (is_listed(key, keys) && is_listed(name, values)) return std::string(tokens_of(values).front());
  }
  if (is_listed(key, kTypeKeys) && is_foreign_type(name)) type_named(key, name);
  return text;
}

// PyTorch prints a module's arguments, as in LeakyReLU(negative_slope=0.1) and GELU(approximate='tanh').
std::string own_activation(const std::string& text) {
  static const RE2 leaky(R"(leakyrelu\(negative_slope=([^,]+)(?:, *inplace=\w+)?\))"),
      clip(R"(hardtanh\(min_val=([^,]+), *max_val=([^,]+)(?:, *inplace=\w+)?\))");
  std::string a, b;
  if (RE2::FullMatch(text, leaky, &a)) return "leaky_relu:" + a;
  if (RE2::FullMatch(text, clip, &a, &b)) return fmt::format("clip:{}:{}", a, b);
  if (text == "gelu(approximate='none')") return "gelu";
  if (text == "gelu(approximate='tanh')") return "gelu_tanh";
  // bare_name() would take any other quoted argument for the name.
  return text.find("='") == std::string::npos ? own_word("act", text) : text;
}

// 3x3 for 3 x 3, 3*3, (3, 3) or [3, 3]. Each size may be a range, and 1 .. 8 becomes 1..8.
std::string joined_sizes(std::string text) {
  static const RE2 sequence(R"([(\[] *(-?\d+(?:\.\.\d+)?(?: *, *-?\d+(?:\.\.\d+)?)*) *,? *[)\]])");
  static const RE2 sign(R"((\d) *[x*] *)"), dots(R"( *\.\. *)");
  if (text.find("..") != std::string::npos) RE2::GlobalReplace(&text, dots, "..");
  if (std::string sizes; text.find_first_of("([") == 0 && RE2::FullMatch(text, sequence, &sizes)) {
    text = sizes;
    std::ranges::replace(text, ',', 'x');
  }
  if (text.find_first_of(" *") != std::string::npos) RE2::GlobalReplace(&text, sign, R"(\1x)");
  return text;
}

bool is_no_value(std::string_view text) { return text.empty() || is_listed(text, " none null "); }

}  // namespace

bool is_real_key(std::string_view key) { return is_listed(key, " alpha beta out_scale scale "); }

std::string value_of(const std::string& key, const std::string& cell) {
  if (key == "name") return cell;
  const std::string text = plain(cell);
  if (is_no_value(text)) return "";
  if (to_integer(text)) return plain_number({key, text}, false);
  if (is_listed(key, kTypeKeys) && text.find('\'') == std::string::npos) {
    std::vector<std::string> types = split(text, ':');
    for (std::string& type : types) type = own_word(key, std::string(trimmed(type)));
    return fmt::format("{}", fmt::join(types, ":"));
  }
  if (key == "act") return own_activation(text);
  if (std::ranges::any_of(kSynonyms, [&](const Synonyms& each) { return is_listed(key, each.keys); }))
    return own_word(key, text);
  if (is_listed(text, " true yes ")) return "1";
  if (is_listed(text, " false no ")) return "0";
  std::string number = plain_number({key, joined_sizes(text)}, is_real_key(key));
  // The scale of attention is any number, but that of a product is a switch, which a spreadsheet may write as 1.0.
  if (const auto real = key == "scale" ? to_real(number) : std::nullopt; real == 0 || real == 1)
    return real == 0 ? "0" : "1";
  return number;
}

bool looks_like_a_value(const std::string& cell) {
  const std::string text = plain(cell), name = bare_name(text);
  if (is_no_value(text)) return false;
  std::string sizes = joined_sizes(text);
  if (sizes.front() != '.' && sizes.back() != '.') replace_all(sizes, "..", "x");
  if (sizes.find_first_not_of("0123456789x ") == std::string::npos) return true;
  if (is_listed(name, " t n nn nt tn tt true false yes no same valid ") || is_foreign_type(name)) return true;
  // A column of layers' kinds says nothing that their keys do not, and CLIP is also a model.
  return std::ranges::any_of(kSynonyms, [&](const Synonyms& each) {
    return each.keys != " op " && !is_listed(name, " linear clip ") && is_listed(name, each.values);
  });
}

}  // namespace hone::impl::lists
