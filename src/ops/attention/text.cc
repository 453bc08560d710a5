// The keys of attention in problem text.
#include <cmath>
#include <string>
#include <vector>

#include "ops/attention/attention.h"
#include "ops/key_reader.h"
#include "ops/key_writer.h"
#include "ops/ranges.h"

namespace hone::impl {
namespace {

constexpr std::array<std::string_view, 3> kMaskAxisNames{"batch", "heads", "queries"};
constexpr std::array kMaskAxes{&AttentionShape::mask_batches, &AttentionShape::mask_heads,
                               &AttentionShape::mask_queries};

double usual_attention_scale(const AttentionShape& s) { return 1 / std::sqrt(double(s.features)); }

}  // namespace

void AttentionDefinition::read_keys(KeyReader& keys, Problem& problem) const {
  AttentionShape& s = problem.attention;
  keys.require({"tokens", "features"});
  keys.runtime_size("batch", s.batch, 0);
  keys.integer("heads", s.heads, 1);
  s.kv_heads = s.heads;
  keys.integer("kv_heads", s.kv_heads, 1);
  keys.runtime_pair("tokens", s.queries, s.keys);
  keys.integer("features", s.features, 1);
  keys.integer("value_features", s.value_features, 1);
  const Word* scale = keys.find("scale");
  s.scale = scale != nullptr ? scale->real() : usual_attention_scale(s);
  keys.flag("causal", s.causal);
  keys.choice("mask", s.mask, kMaskKindNames);
  if (const Word* axes = keys.find("mask_axes")) {
    if (s.mask == MaskKind::none) axes->refuse("there is no mask; add mask=additive or mask=boolean");
    for (const std::string& axis : axes->list()) s.*kMaskAxes.at(Word{axes->key, axis}.choice(kMaskAxisNames)) = true;
  }
  keys.choice("undefined", s.undefined, kUndefinedRowsNames);
  for (const AttentionOperand& operand : kAttentionOperands) {
    AttentionStrides& strides = s.*operand.strides;
    keys.integer(operand.batch_key, strides.batch, 0);
    keys.integer(operand.head_key, strides.head, 0);
    keys.integer(operand.token_key, strides.token, 0);
  }
}

void AttentionDefinition::write_keys(KeyWriter& line, const Problem& problem) const {
  const AttentionShape& s = problem.attention;
  line.add_unless("batch", batch_text(problem), "1");
  line.add_unless("heads", s.heads, 1);
  line.add_unless("kv_heads", s.kv_heads, s.heads);
  line.add("tokens", axes_text(problem, 2));
  line.add("features", s.features);
  line.add_unless("value_features", s.value_features, s.features);
  if (!line.is_store_key()) line.add_unless("scale", s.scale, usual_attention_scale(s));
  line.add_flag("causal", s.causal);
  line.add_unless("mask", s.mask, MaskKind::none);
  std::vector<std::string_view> axes;
  // At a size of 1, a caller's mask does not show whether it has the axis.
  const std::array<bool, 3> said{!line.is_store_key() || s.batch != 1, true, !line.is_store_key() || s.queries != 1};
  for (size_t i = 0; i < kMaskAxes.size(); ++i) {
    if (s.*kMaskAxes[i] && said[i]) axes.push_back(kMaskAxisNames[i]);
  }
  if (!axes.empty()) line.add("mask_axes", fmt::format("{}", fmt::join(axes, ",")));
  line.add_unless("undefined", s.undefined, UndefinedRows::masked_zero);
  for (const AttentionOperand& operand : kAttentionOperands) {
    const AttentionStrides& strides = s.*operand.strides;
    line.add_unless(operand.batch_key, strides.batch, kDense);
    line.add_unless(operand.head_key, strides.head, kDense);
    line.add_unless(operand.token_key, strides.token, kDense);
  }
}

}  // namespace hone::impl
