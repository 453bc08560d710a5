#include "tools/formats/lists/benchdnn_options.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>
#include <utility>

#include "ops/text.h"
#include "tools/formats/lists/benchdnn_layouts.h"
#include "tools/formats/lists/shapes.h"

namespace hone::impl::lists {
namespace {

// In the order in which benchdnn prints them.
enum Option {
  kDir,
  kTypes,
  kSourceTag,
  kWeightsTag,
  kResultTag,
  kBatch,
  kStrides,
  kEncoding,
  kGrouped,
  kBiasType,
  kPostOps,
  kMath,
  kSums
};
constexpr auto kOptionNames =
    std::to_array<std::string_view>({"dir", "dt", "stag", "wtag", "dtag", "mb", "strides", "encoding", "grouped",
                                     "bia-dt", "attr-post-ops", "attr-fpmath", "attr-acc-mode"});
// One value of each option; empty is its default.
using Choice = std::array<std::string_view, kOptionNames.size()>;

// The older --cfg runs the types together, as in u8s8u8, and may name its test data, as in f32_wino.
std::string types_of_cfg(std::string cfg) {
  for (const std::string_view data : {"_wino", "_full", "_no_limits"}) replace_all(cfg, data, "");
  std::string types;
  for (const char c : cfg) {
    if (!types.empty() && c >= 'a' && types.back() >= '0' && types.back() <= '9') types += ':';
    types += c;
  }
  return types;
}

void read_types(const Choice& choice, Driver driver, Problem& problem) {
  std::vector<std::string> names = split(choice[kTypes].empty() ? "f32" : choice[kTypes], ':');
  if (names.size() != 1 && names.size() != 3)
    invalid("--dt={}: expected one type, or src:wei:dst", printable(choice[kTypes]));
  if (driver == Driver::deconv) std::swap(names.front(), names.back());
  set_types(problem, type_named("--dt", names[0]), type_named("--dt", names[names.size() / 2]),
            type_named("--dt", names.back()));
  if (choice[kMath].starts_with("tf32") && problem.type_a == Type::f32 && problem.type_b == Type::f32)
    problem.type_a = problem.type_b = Type::tf32;
  if (choice[kSums] == "f16" && problem.acc == Type::f32) problem.acc = Type::f16;
}

// A post-op is a name and its numbers: alpha, beta and a scale, or for a sum its scale, zero point and type.
std::optional<Pointwise> activation_of(std::string_view name, const std::array<double, 3>& numbers) {
  const auto [alpha, beta, scale] = numbers;
  if (scale != 1) return std::nullopt;
  if (name.starts_with("eltwise_")) name.remove_prefix(name.find('_') + 1);
  // These variants differ only in their gradients.
  for (const std::string_view suffix : {"_use_dst_for_bwd", "_dst", "_v2"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  // Logs print six digits.
  const bool sixth_and_half = std::abs(alpha - 1.0 / 6) < 1e-6 && beta == 0.5;
  if (name == "relu") return alpha == 0 ? Activation::relu : Pointwise::with(Activation::leaky_relu, std::array{alpha});
  if (name == "clip") return Pointwise::clamp_to(alpha, beta);
  if (name == "bounded_relu" || name == "brelu") return Pointwise::clamp_to(0, alpha);
  if (name == "swish" && alpha == 1) return Activation::silu;
  if (name == "gelu_erf") return Activation::gelu;
  if (name == "gelu_tanh") return Activation::gelu_tanh;
  if (name == "logistic") return Activation::sigmoid;
  if (name == "tanh") return Activation::tanh;
  if (name == "hardswish" && sixth_and_half) return Activation::hard_swish;
  if (name != "hardsigmoid") return std::nullopt;
  return sixth_and_half ? Activation::hard_sigmoid : Pointwise::with(Activation::hard_sigmoid, std::array{alpha, beta});
}

// Whether the result is all that the post-ops say. hone adds C, and then applies the activations.
bool read_post_ops(std::string text, Problem& problem) {
  // Older versions write 'sum;relu'.
  std::erase(text, '\'');
  std::ranges::replace(text, ';', '+');
  for (const std::string& step : split(text, '+')) {
    if (step.empty()) continue;
    const std::vector<std::string> parts = split(step, ':');
    const bool is_sum = parts[0] == "sum";
    std::array<double, 3> numbers{is_sum ? 1.0 : 0.0, 0, 1};
    for (size_t i = 1; i < std::min<size_t>(parts.size(), is_sum ? 3 : 4); ++i) {
      const std::optional<double> number = to_real(parts[i]);
      if (!number) return false;
      numbers[i - 1] = *number;
    }
    if (const std::optional<Pointwise> act = activation_of(parts[0], numbers)) {
      if (!problem.act.append(*act)) return false;
    } else if (is_sum && problem.act.empty() && problem.beta == 0.0 && numbers[1] == 0) {
      problem.beta = numbers[0];
    } else {
      return false;
    }
  }
  return true;
}

// The problem that one value of each option makes of a descriptor.
class ChoiceReader {
 public:
  ChoiceReader(const Descriptor& descriptor, const Choice& choice, const std::string& place, Warnings& warnings)
      : descriptor_(descriptor), choice_(choice), place_(place), warnings_(warnings), problem_(descriptor.problem) {}

  Problem read() {
    if (has(kEncoding) || has(kGrouped)) fail(Status::unsupported, "hone has no sparse or grouped tensors");
    problem_.bias = !is_any(choice_[kBiasType]);
    if (problem_.is_conv()) read_direction();
    read_types(choice_, descriptor_.driver, problem_);
    if (descriptor_.driver == Driver::matmul) {
      read_matrix_layouts();
    } else {
      if (has(kStrides)) warn_of(kStrides, "taking dense tensors");
      problem_.conv.n = batch();
      descriptor_.driver == Driver::ip ? turn_into_product() : read_conv_layout();
    }
    if (has(kMath) && !starts_with_any(choice_[kMath], "strict tf32"))
      warn_of(kMath, "the types are taken as --dt gives them");
    if (!read_post_ops(std::string(choice_[kPostOps]), problem_))
      warn_of(kPostOps, "all from the first step that hone lacks is left out");
    return checked(problem_);
  }

  // benchdnn applies --match to the line that it would print to run the problem again, where defaults are left out.
  bool passes(const MatchFilter& filter) const {
    std::string options = fmt::format("--{} ", kDriverNames.at(static_cast<size_t>(descriptor_.driver)));
    for (size_t option = 0; option < choice_.size(); ++option) {
      std::string value(choice_[option]);
      if (option == kTypes && !value.empty() && value.find(':') == std::string::npos)
        value = fmt::format("{0}:{0}:{0}", value);
      if (option == kBatch || is_any(value) || value == "fwd_b" || value == "f32:f32:f32") continue;
      if (option == kDir) std::ranges::transform(value, value.begin(), [](unsigned char c) { return std::toupper(c); });
      options += fmt::format("--{}={} ", kOptionNames[option], value);
    }
    const bool prints_batch = descriptor_.problem.is_conv() && batch() != 2;
    const std::string sizes =
        descriptor_.before_batch + (prints_batch ? fmt::format("mb{}", batch()) : "") + descriptor_.after_batch;
    // Early versions printed no options, so a pattern may be anchored at the descriptor.
    return filter.finds_in(options + sizes) || filter.finds_in(sizes);
  }

 private:
  bool has(Option option) const { return choice_[option].find_first_not_of(':') != std::string_view::npos; }

  Word word(Option option, std::string_view usual) const {
    return {"--" + std::string(kOptionNames[option]), std::string(choice_[option].empty() ? usual : choice_[option])};
  }

  void warn_of(Option option, std::string_view outcome) const {
    warnings_.add(place_, fmt::format("--{}={}: {}", kOptionNames[option], printable(choice_[option]), outcome));
  }

  int64_t batch() const {
    const int64_t given = word(kBatch, "0").integer(0, kMostSize);
    return given != 0 ? given : descriptor_.problem.conv.n;
  }

  void read_direction() {
    constexpr std::array<std::string_view, 6> kDirections{"fwd_b", "fwd_d", "fwd_i", "bwd_d", "bwd_w", "bwd_wb"};
    const size_t dir = word(kDir, "fwd_b").choice(kDirections);
    const bool is_forward = dir < 3, transposed = descriptor_.driver == Driver::deconv;
    problem_.conv.dir = dir > 3 ? Direction::wgrad : is_forward != transposed ? Direction::fprop : Direction::dgrad;
    problem_.bias = dir == 0 || (is_forward && problem_.bias);
    if (kDirections[dir] == "bwd_wb") warn_of(kDir, "the gradient of the bias is left out");
  }

  void read_conv_layout() {
    ConvShape& s = problem_.conv;
    // With one channel, both layouts are the same bytes, and oneDNN may print either.
    const bool transposed = descriptor_.driver == Driver::deconv;
    const auto says_nothing = [&](Option tag) {
      return is_any(choice_[tag]) || (((tag == kSourceTag) != transposed ? s.c : s.k) == 1 && layout_of(choice_[tag]));
    };
    const bool by_result = is_any(choice_[kSourceTag]) || (says_nothing(kSourceTag) && !says_nothing(kResultTag));
    s.layout = layout_of(choice_[by_result ? kResultTag : kSourceTag]).value_or(Layout::nhwc);
    for (const Option tag : {kSourceTag, kResultTag}) {
      if (!says_nothing(tag) && layout_of(choice_[tag]) != s.layout)
        warn_of(tag, fmt::format("taking layout={} for every tensor", name(s.layout)));
    }
  }

  void read_matrix_layouts() {
    std::vector<std::string> strides = split(choice_[kStrides], ':');
    strides.resize(3);
    GemmShape& g = problem_.gemm;
    const auto read_matrix = [&](size_t i, Option tag, Order& order, int64_t& leading, int64_t& batch_stride) {
      const std::vector<int64_t>& sizes = descriptor_.tensors[i];
      const std::optional<MatrixLayout> layout = matrix_layout(sizes, choice_[tag], strides[i]);
      if (!layout) return warn_of(strides[i].empty() ? tag : kStrides, "taking row-major matrices, back to back");
      order = layout->order;
      leading = layout->leading;
      // A matrix that is shared, or copied for each product, has its stride already.
      if (std::equal(sizes.begin(), sizes.end() - 2, descriptor_.tensors[2].begin()))
        batch_stride = layout->batch_stride;
    };
    read_matrix(0, kSourceTag, g.a, problem_.lda, g.stride_a);
    read_matrix(1, kWeightsTag, g.b, problem_.ldb, g.stride_b);
    read_matrix(2, kResultTag, g.d, problem_.ldd, g.stride_d);
  }

  // The weights of ip have a row for each output, so the forward product takes them transposed.
  void turn_into_product() {
    const ConvShape s = std::exchange(problem_.conv, {});
    const auto transposed = [](Order order) { return order == Order::row ? Order::col : Order::row; };
    const Order x = flattened_order(choice_[kSourceTag]), y = flattened_order(choice_[kResultTag]),
                w = flattened_order(choice_[kWeightsTag]);
    const bool is_free = is_any(choice_[kWeightsTag]);
    problem_.op = Operation::gemm;
    problem_.gemm = s.dir == Direction::fprop ? GemmShape{1, s.n, s.k, s.c, x, is_free ? Order::row : transposed(w), y}
                    : s.dir == Direction::dgrad ? GemmShape{1, s.n, s.c, s.k, y, w, x}
                                                : GemmShape{1, s.k, s.c, s.n, transposed(y), x, w};
  }

  const Descriptor& descriptor_;
  const Choice& choice_;
  const std::string& place_;
  Warnings& warnings_;
  Problem problem_;
};

}  // namespace

bool BenchdnnOptions::set(std::string_view option, std::string_view values) {
  static_assert(std::tuple_size_v<decltype(lists_)> == kOptionNames.size());
  if (option == "cfg") {
    lists_[kTypes] = split(types_of_cfg(std::string(values)), ',');
    return true;
  }
  const auto found = std::ranges::find(kOptionNames, option);
  if (found != kOptionNames.end()) lists_[found - kOptionNames.begin()] = split(values, ',');
  return found != kOptionNames.end();
}

void BenchdnnOptions::expand(const Descriptor& descriptor, const MatchFilter* filter, const std::string& place,
                             Reading& reading) const {
  double total = 1;
  for (const auto& list : lists_) total *= double(std::max<size_t>(list.size(), 1));
  reading.allow_expansion(total);
  std::set<std::string> seen;
  for (size_t index = 0; index < size_t(total); ++index) {
    Choice choice;
    for (size_t option = lists_.size(), rest = index; option-- > 0;) {
      if (lists_[option].empty()) continue;
      choice[option] = lists_[option][rest % lists_[option].size()];
      rest /= lists_[option].size();
    }
    ChoiceReader reader(descriptor, choice, place, reading.warnings);
    if (filter != nullptr && !reader.passes(*filter)) continue;
    const size_t first = reading.items.size();
    reading.unless_unsupported(place, [&] { reading.add(place, reader.read()); });
    if (total > 1) reading.drop_repeats(first, seen);  // Choices such as FWD_D and FWD_I are one problem here.
  }
}

}  // namespace hone::impl::lists
