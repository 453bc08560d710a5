#include "tools/cli/layer_inputs.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/terms.h"
#include "tools/formats/lists/problem_list.h"

namespace hone::impl::cli {
namespace {

using Channels = LayerTerms::Channels;
using Affine = LayerTerms::Affine;

constexpr std::string_view kRunTheText = "to run the bare problem, give the text that `hone list` prints";

double of_channel(const Channels& numbers, int64_t channel) { return numbers[numbers.size() == 1 ? 0 : channel]; }

bool all_equal(const Channels& numbers, double number) {
  return std::ranges::count(numbers, number) == std::ssize(numbers);
}

void require_fit(const Channels& numbers, const Problem& problem) {
  if (problem.parts() != 1 || (numbers.size() != 1 && std::ssize(numbers) != problem.channels()))
    invalid("the model's scales and biases do not fit the problem that --set has made; {}", kRunTheText);
}

// The channel of D that an element of B or of a vector belongs to.
int64_t channel_of(const Problem& problem, int64_t id, const Tensor& tensor,
                   const std::array<int64_t, Tensor::kRank>& index) {
  const int64_t inner = index[Tensor::kChannel] * tensor.dims[Tensor::kLane].extent + index[Tensor::kLane];
  if (id != uid::b || !problem.is_conv()) return inner;
  if (problem.conv.dir == Direction::fprop) return index[Tensor::kOuter];
  return index[Tensor::kOuter] / (problem.conv.k / problem.conv.groups) * tensor.channels() + inner;
}

void transform(const Problem& problem, int64_t id, const Affine& affine, HostTensor& host) {
  if (all_equal(affine.factor, 1) && all_equal(affine.offset, 0)) return;
  require_fit(affine.factor, problem);
  require_fit(affine.offset, problem);
  Tensor tensor = tensor_of(problem, id);
  if (is_integer(tensor.type))
    invalid("the integers of {} cannot take the model's scales; {}", uid_name(id), kRunTheText);
  if (tensor.dims[Tensor::kOuter].stride == 0) tensor.dims[Tensor::kOuter].extent = 1;  // A batch shares one matrix.
  std::array<int64_t, Tensor::kRank> index{};
  for (int64_t left = tensor.elements(); left > 0; --left) {
    int64_t offset = 0;
    for (int i = 0; i < Tensor::kRank; ++i) offset += index[i] * tensor.dims[i].stride;
    const int64_t channel = channel_of(problem, id, tensor, index);
    const double element = load_part(tensor.type, host.bytes.data(), offset);
    store_part(tensor.type, host.bytes.data(), offset,
               element * of_channel(affine.factor, channel) + of_channel(affine.offset, channel));
    for (int i = Tensor::kRank; i-- > 0 && ++index[i] == tensor.dims[i].extent;) index[i] = 0;
  }
}

// Makes a vector that was not given, and so holds zeros, hold these numbers.
void fill_channels(const Problem& problem, int64_t id, const Channels& numbers, HostTensor& host) {
  transform(problem, id, {.offset = numbers}, host);
}

Channels channels_in(const Problem& problem, int64_t id, const HostTensor& host) {
  Channels numbers(problem.channels());
  for (int64_t i = 0; i < problem.channels(); ++i)
    numbers[i] = load_part(tensor_of(problem, id).type, host.bytes.data(), i);
  return numbers;
}

// What the followers from `first` on do, one after the other.
Affine composed(const LayerTerms& terms, size_t first, const Problem& problem) {
  Affine all{Channels(problem.channels(), 1), Channels(problem.channels(), 0)};
  for (const Affine& next : std::span(terms.followers).subspan(first)) {
    require_fit(next.factor, problem);
    require_fit(next.offset, problem);
    for (int64_t i = 0; i < problem.channels(); ++i) {
      all.factor[i] *= of_channel(next.factor, i);
      all.offset[i] = all.offset[i] * of_channel(next.factor, i) + of_channel(next.offset, i);
    }
  }
  return all;
}

void dequantize(const LayerTerms& terms, const Problem& problem, HostTensors& tensors) {
  for (const auto& [id, affine] : terms.dequantized) {
    if (!uses(problem, id) || (!tensors[id].held_integers && !is_integer(tensor_of(problem, id).type))) continue;
    if (affine.factor.empty()) {
      invalid(
          "{} holds integers, and hone cannot tell the scales and zero points with which the model dequantises "
          "them; give the dequantised tensor",
          uid_name(id));
    }
    transform(problem, id, affine, tensors[id]);
  }
}

void make_scale(const LayerTerms& terms, const Problem& problem, const Channels& factor, HostTensor& scale) {
  if (terms.scale.empty()) return transform(problem, uid::scale, {.factor = factor}, scale);
  const Channels given = channels_in(problem, uid::scale, scale);
  std::ranges::fill(scale.bytes, std::byte{});
  fill_channels(problem, uid::scale, terms.scale, scale);
  transform(problem, uid::scale, {.factor = factor}, scale);
  const auto agree = [](double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); };
  if (scale.is_given && !std::ranges::equal(given, channels_in(problem, uid::scale, scale), agree))
    invalid("--in scale differs from the vector that the model's own scales combine to; leave it out");
}

void make_bias(const LayerTerms& terms, const Problem& problem, const Affine& followers, HostTensors& tensors) {
  HostTensor& bias = tensors[uid::bias];
  if (bias.is_given && !terms.has_own_bias && model_holds(terms, uid::bias))
    invalid("--in bias: the layer's whole bias comes from the nodes that are folded into it; leave it out");
  if (!bias.is_given && terms.has_own_bias) fill_channels(problem, uid::bias, terms.own_bias, bias);
  Channels factor = composed(terms, terms.followers_before_bias, problem).factor;
  if (terms.bias_is_quantized && problem.scale) factor = channels_in(problem, uid::scale, tensors[uid::scale]);
  for (double& number : factor) number *= terms.bias_is_quantized ? problem.alpha.real() : terms.bias_factor;
  transform(problem, uid::bias, {factor, followers.offset}, bias);
}

}  // namespace

void require_runnable(const Item& layer, std::span<const std::string> settings) {
  if (layer.problem->count > layer.terms->count)
    invalid("{}: the model has several layers with this problem; choose one with --only", layer.place);
  std::map<std::string, std::string> obstacles = layer.terms->obstacles;
  for (const std::string& setting : settings) obstacles.erase(to_word(lists::plain_word(setting)).key);
  if (!obstacles.empty()) {
    const auto& [key, cause] = *obstacles.begin();
    fail(Status::unsupported, "{}: the result would not be the model's, because {}; {}", layer.place, cause,
         key.empty() ? std::string(kRunTheText) : fmt::format("give its value with --set {}=N", key));
  }
}

Item for_running(Item layer) {
  const auto has_factor = [](const Affine& follower) { return !all_equal(follower.factor, 1); };
  if (!layer.terms || layer.problem->scale || bits(layer.problem->type_b) != 16 ||
      std::ranges::none_of(layer.terms->followers, has_factor))
    return layer;
  const auto terms = std::make_shared<LayerTerms>(*layer.terms);
  terms->scale = {1};
  layer.terms = terms;
  layer.problem->scale = true;
  return layer;
}

bool model_holds(const LayerTerms& terms, int64_t id) {
  if (id == uid::scale) return !terms.scale.empty();
  return id == uid::bias && (terms.has_own_bias ? !terms.own_bias.empty() : terms.followers_add_bias);
}

void apply_terms(const LayerTerms& terms, const Problem& problem, HostTensors& tensors) {
  dequantize(terms, problem, tensors);
  const Affine followers = composed(terms, 0, problem);
  if (problem.scale)
    make_scale(terms, problem, followers.factor, tensors[uid::scale]);
  else
    transform(problem, uid::b, {.factor = followers.factor}, tensors[uid::b]);
  if (problem.bias) make_bias(terms, problem, followers, tensors);
}

}  // namespace hone::impl::cli
