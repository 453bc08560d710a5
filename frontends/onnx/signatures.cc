#include "frontends/onnx/signatures.h"

#include "base/once.h"
#include "base/words.h"

namespace hone::impl::onnx_reader {
namespace {

std::map<std::string, Signature> all_signatures() {
  std::map<std::string, Signature> signatures;
  const auto add = [&](const std::string& domain, std::string_view ops, const Signature& signature) {
    for (const std::string& op : split(ops, ' ')) signatures[domain + op] = signature;
  };
  const auto convolution = [](Signature signature, bool transposed = false) {
    signature.convolves = true;
    signature.transposed = transposed;
    return signature;
  };
  const Signature biased{.bias = 2}, fused{.bias = 2, .residual = 3}, integer{.zero_a = 2, .zero_b = 3};
  const Signature linear{
      .b = 3, .bias = 8, .zero_a = 2, .zero_b = 5, .zero_d = 7, .scale_a = 1, .scale_b = 4, .scale_d = 6};
  add("", "Conv", convolution(biased));
  add("", "ConvTranspose", convolution(biased, true));
  add("", "ConvInteger", convolution(integer));
  add("", "QLinearConv", convolution(linear));
  add("", "Gemm", biased);
  add("", "MatMul", {});
  add("", "MatMulInteger", integer);
  add("", "QLinearMatMul", linear);

  // What ONNX Runtime's optimiser and quantiser make of those.
  const std::string runtime = "com.microsoft.", channels_last = "com.ms.internal.nhwc.";
  add(runtime, "FusedConv NhwcConv NhwcFusedConv nchwc.Conv", convolution(fused));
  add(runtime, "QLinearConv", convolution(linear));
  add(runtime, "FusedGemm GemmFastGelu", biased);
  add(runtime, "FusedMatMul FusedMatMulActivation TransposeMatMul", {});
  add(runtime, "QGemm",
      {.b = 3, .bias = 6, .zero_a = 2, .zero_b = 5, .zero_d = 8, .scale_a = 1, .scale_b = 4, .scale_d = 7});
  add(runtime, "MatMulIntegerToFloat", {.bias = 6, .zero_a = 4, .zero_b = 5, .scale_a = 2, .scale_b = 3});
  add(runtime, "DynamicQuantizeMatMul", {.bias = 4, .zero_b = 3, .scale_b = 2});
  add(channels_last, "Conv", convolution(biased));
  add(channels_last, "ConvTranspose", convolution(biased, true));
  add(channels_last, "QLinearConv", convolution(linear));
  add(channels_last, "QLinearConvTranspose", convolution(linear, true));
  return signatures;
}

}  // namespace

const Signature* find_signature(const Node& node) {
  const auto& signatures = made_once([] { return all_signatures(); });
  return signatures.contains(node.op) ? &signatures.at(node.op) : nullptr;
}

const Signature& signature_of(const Node& node) { return *find_signature(node); }

}  // namespace hone::impl::onnx_reader
