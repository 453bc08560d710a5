// The epilogue of a convolution or a matrix product, as a problem has it.
#pragma once

#include <cfloat>
#include <cmath>

#include "partition/lower/lowering.h"

namespace hone::impl {

// Folds the stages of an epilogue into D = act(alpha * scale * sums + C + bias). The vectors are computed by maps,
// which run only once if their inputs are constant. The weights stay as they are, so they can be packed and let go.
class EpilogueFolder {
 public:
  // `bias` is added to the sums before any stage.
  EpilogueFolder(GraphLowering& lowering, const Fusion& fusion, size_t channel_axis, std::optional<View> bias = {})
      : lowering_(lowering),
        fusion_(fusion),
        type_(type_of(fusion.nodes[0]->outputs[0])),
        channels_(lowering.shape_of(fusion.nodes[0]->outputs[0])[channel_axis]),
        bias_(std::move(bias)) {
    for (size_t i = 0; i < fusion.epilogue.size(); ++i) fold(fusion.epilogue[i], i + 1);
  }

  // With the types and the epilogue, and no shape yet.
  Problem problem(Operation operation) const {
    Problem problem;
    problem.op = operation;
    problem.type_a = type_of(fusion_.nodes[0]->inputs[0]);
    problem.type_b = type_of(fusion_.nodes[0]->inputs[1]);
    problem.type_d = type_of(fusion_.nodes.back()->outputs[0]);
    problem.acc = is_integer(type_) ? type_ : computed_as(type_);
    problem.zero_d = zero_;
    problem.out_scale = out_scale_;
    problem.alpha = alpha_;
    problem.beta = beta_;
    problem.zero_inner = zero_inner_;
    problem.zero_c = zero_c_;
    problem.bias = bias_.has_value();
    problem.scale = scale_.has_value();
    problem.act = activations_;
    return problem;
  }

  // Adds those of the epilogue to the operands. `results` are the views of D, one for each node.
  std::vector<StepOperand> with_operands(std::vector<StepOperand> operands, const std::vector<View>& results) {
    if (bias_) operands.push_back({uid::bias, as_operand(*bias_)});
    if (scale_) operands.push_back({uid::scale, as_operand(*scale_)});
    if (!residual_) return operands;
    // C has the strides of D, or else is copied into D first.
    const View& sum = results[residual_node_];
    View at_sum = *residual_, c = results[0];
    at_sum.offset = sum.offset;
    if (at_sum.lies_like(sum)) {
      c.buffer = residual_->buffer;
      c.offset = residual_->offset;
    } else {
      lowering_.copy(*residual_, sum);
    }
    operands.push_back({uid::c, c});
    return operands;
  }

 private:
  Type type_of(TensorId tensor) const { return lowering_.graph().tensor(tensor).type; }

  // At most one axis of the tensor is longer than 1.
  View vector_of(TensorId tensor) const {
    const View& view = lowering_.view_of(tensor);
    View vector{view.buffer, view.type, view.offset, {channels_}, {0}};
    for (size_t axis = 0; axis < view.rank(); ++axis) {
      if (view.shape[axis] != 1) vector.strides[0] = view.strides[axis];
    }
    return vector;
  }

  View as_operand(const View& vector) const {
    if (vector.type == computed_as(type_) && vector.is_adjacent_along(0)) return vector;
    MapBuilder map({channels_});
    map.converted(map.input(vector), computed_as(type_));
    return map.compute(lowering_);
  }

  // An absent vector is the function's neutral element.
  void combine(std::optional<View>& vector, Function function, const View& operand) const {
    if (!vector && (function == Function::add || function == Function::mul)) {
      vector = operand;
      return;
    }
    const Type wide = computed_as(type_);
    MapBuilder map({channels_});
    const auto left = map.input(vector ? *vector : lowering_.scalar(wide, function == Function::div ? 1 : 0));
    map.apply(function, {map.converted(left, wide), map.converted(map.input(operand), wide)});
    vector = map.compute(lowering_);
  }

  void rescale(Function function, const View& operand, std::optional<double> number = {}) {
    if (bias_) combine(bias_, function, operand);
    const double alpha = !number ? 0 : function == Function::mul ? alpha_ * *number : alpha_ / *number;
    // Each quantised layer has a scale of its own. In a vector, it leaves layers of one shape the same problem.
    if (!is_integer(type_) && std::abs(alpha) >= FLT_MIN && std::abs(alpha) <= FLT_MAX) {
      alpha_ = alpha;
    } else {
      combine(scale_, function, operand);
    }
  }

  double scale_of(const GraphNode& node) const { return scalar_of(lowering_.graph(), node.inputs[1]).value(); }
  int64_t zero_of(const GraphNode& node) const { return integer_of(lowering_.graph(), node.inputs[2]).value(); }

  void quantize(const GraphNode& node) {
    zero_ = zero_of(node);
    if (!activations_.empty() && activations_ != Activation::relu) {
      out_scale_ = float(1 / scale_of(node));
    } else if (zero_inner_) {
      alpha_ = float(alpha_ / scale_of(node)), beta_ = float(beta_ / scale_of(node));
    } else {
      rescale(Function::div, vector_of(node.inputs[1]));
    }
  }

  void add_residual(TensorId tensor, double factor, size_t node) {
    residual_ = lowering_.view_of(tensor);
    residual_node_ = node;
    beta_ = factor;
  }

  void fold(const EpilogueStage& stage, size_t node) {
    const std::vector<TensorId>& inputs = stage.node->inputs;
    switch (stage.kind) {
      case EpilogueStage::Kind::multiply:
        return rescale(Function::mul, vector_of(stage.operand), scalar_of(lowering_.graph(), stage.operand));
      case EpilogueStage::Kind::divide:
        return rescale(Function::div, vector_of(stage.operand), scalar_of(lowering_.graph(), stage.operand));
      case EpilogueStage::Kind::add:
        return combine(bias_, Function::add, vector_of(stage.operand));
      case EpilogueStage::Kind::subtract:
        return combine(bias_, Function::sub, vector_of(stage.operand));
      case EpilogueStage::Kind::batch_norm:
        combine(bias_, Function::sub, lowering_.view_of(inputs[3]));
        rescale(Function::mul, batch_norm_factor(lowering_, *stage.node));
        return combine(bias_, Function::add, lowering_.view_of(inputs[2]));
      case EpilogueStage::Kind::add_residual:
        return add_residual(stage.operand, 1, node);
      case EpilogueStage::Kind::dequantize:
        zero_inner_ = zero_;
        alpha_ = scale_of(*stage.node);
        return;
      case EpilogueStage::Kind::add_quantized: {
        const GraphNode& real = *producer_of(lowering_.graph(), stage.operand);
        zero_c_ = zero_of(real);
        return add_residual(real.inputs[0], scale_of(real), node);
      }
      case EpilogueStage::Kind::activate:
        activations_.append(*pointwise_as<Pointwise>(stage.node));
        return;
      case EpilogueStage::Kind::quantize:
        return quantize(*stage.node);
      case EpilogueStage::Kind::rearrange:
      case EpilogueStage::Kind::to_real:
        return;
    }
  }

  GraphLowering& lowering_;
  const Fusion& fusion_;
  const Type type_;  // Of the sums.
  const Size channels_;
  double alpha_ = 1, beta_ = 0, out_scale_ = 1;
  int64_t zero_ = 0, zero_c_ = 0;
  std::optional<int64_t> zero_inner_;
  std::optional<View> scale_, bias_, residual_;
  size_t residual_node_ = 0;
  PointwiseChain activations_;
};

}  // namespace hone::impl
