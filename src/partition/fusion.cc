#include "partition/fusion.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>

#include "engine/primitive.h"

namespace hone::impl {
namespace {

using StageKind = EpilogueStage::Kind;

size_t instructions_of(const GraphNode& node) {
  // A batch norm takes a subtraction, a product and a sum, and in 16 bits a cast before them and after.
  if (op_as<BatchNormOp>(&node) != nullptr || op_as<QuantizeOp>(&node) != nullptr) return 5;
  return op_as<DequantizeOp>(&node) != nullptr ? 4 : 1;
}

// `result` is a view of a product's result, in which the channels are innermost.
bool holds_channels(const View& result, size_t axis, const Size& channels) {
  return result.shape[axis] == channels && result.is_adjacent_along(axis);
}

// Whether an operand of this shape has one value for each channel, or one for all.
bool is_per_channel(const Shape& shape, const View& result, const Size& channels) {
  Shape vector(result.rank(), 1);
  for (size_t axis = 0; axis < vector.size(); ++axis) {
    if (holds_channels(result, axis, channels)) vector[axis] = channels;
  }
  return broadcasts_to(shape, vector);
}

bool fits_f32(const Pointwise& function) {
  return std::ranges::all_of(function.parameters(),
                             [](double value) { return std::isinf(value) || std::abs(value) <= FLT_MAX; });
}

class Fuser {
 public:
  explicit Fuser(const Dataflow& flow) : flow_(flow), graph_(flow.graph()), taken_(graph_.nodes().size()) {}

  std::vector<Fusion> run(const PartitionRules& rules) {
    const bool fuse = rules.fuse;
    // Both passes go backwards. So a sum of two convolutions joins the later one, and a map grows from its result.
    const auto for_each_free = [&](const auto& visit) {
      for (size_t i = taken_.size(); i-- > 0;) {
        if (const GraphNode& node = graph_.nodes()[i]; flow_.is_live(node) && !taken_[i]) visit(node);
      }
    };
    if (fuse) {
      for_each_free([&](const GraphNode& node) {
        if (Fusion fusion = with_quantized_residual(with_epilogue(node)); !fusion.epilogue.empty())
          take(std::move(fusion));
        if (rules.keeps_quantized && is_read_as_bytes(node)) take({.nodes = {&node}, .is_left_to_reader = true});
      });
    }
    for_each_free(
        [&](const GraphNode& node) { take(fuse && is_elementwise(node) ? map_ending_in(node) : Fusion{{&node}}); });
    std::ranges::sort(fusions_, {}, [](const Fusion& fusion) { return fusion.nodes.back(); });
    return std::move(fusions_);
  }

 private:
  const Shape& shape_of(TensorId tensor) const { return graph_.tensor(tensor).shape; }

  void take(Fusion fusion) {
    for (const GraphNode* node : fusion.nodes) taken_[flow_.index_of(*node)] = true;
    for (const EpilogueStage& stage : fusion.epilogue) {
      if (stage.kind == StageKind::add_quantized) taken_[flow_.index_of(*producer_of(graph_, stage.operand))] = true;
    }
    fusions_.push_back(std::move(fusion));
  }

  bool is_read_as_bytes(const GraphNode& node) const {
    const auto* cast = pointwise_as<Cast>(&node);
    if (cast == nullptr || !is_byte(graph_.tensor(node.inputs[0]).type)) return false;
    const GraphNode* reader = flow_.sole_reader(node.outputs[0]);
    if (op_as<GatherOp>(reader) != nullptr) return cast->to == Type::s32 && reader->inputs[1] == node.outputs[0];
    return cast->to == Type::f32 && is_mean(reader);
  }

  // What the only reader of `value` does to it, if an epilogue might do the same.
  std::optional<EpilogueStage> stage_after(TensorId value) const {
    const GraphNode* node = flow_.sole_reader(value);
    if (node == nullptr || taken_[flow_.index_of(*node)] ||
        flow_.is_constant(node->outputs[0]) != flow_.is_constant(value))
      return std::nullopt;
    if (op_as<ReshapeOp>(node) != nullptr || op_as<TransposeOp>(node) != nullptr)
      return EpilogueStage{StageKind::rearrange, node};
    if (shape_of(node->outputs[0]) != shape_of(value)) return std::nullopt;
    const bool is_first = node->inputs[0] == value;
    if (pointwise_as<Pointwise>(node) != nullptr) return EpilogueStage{StageKind::activate, node};
    if (const auto* cast = pointwise_as<Cast>(node); cast != nullptr && cast->to == Type::f32)
      return EpilogueStage{StageKind::to_real, node};
    if (op_as<QuantizeOp>(node) != nullptr && is_first) return EpilogueStage{StageKind::quantize, node};
    if (op_as<BatchNormOp>(node) != nullptr && is_first) return EpilogueStage{StageKind::batch_norm, node};
    const auto binary = [&](StageKind kind) { return EpilogueStage{kind, node, node->inputs[is_first ? 1 : 0]}; };
    if (applies(node, Function::mul)) return binary(StageKind::multiply);
    if (applies(node, Function::add)) return binary(StageKind::add);
    if (applies(node, Function::div) && is_first) return binary(StageKind::divide);
    if (applies(node, Function::sub) && is_first) return binary(StageKind::subtract);
    return std::nullopt;
  }

  // Appends stages for as long as `admits` does. It may change their kind.
  template <class Admits>
  Fusion followed(const GraphNode& head, Admits admits) const {
    constexpr size_t kMostStages = 16;
    Fusion fusion{{&head}};
    while (fusion.epilogue.size() < kMostStages) {
      std::optional<EpilogueStage> stage = stage_after(fusion.nodes.back()->outputs[0]);
      if (!stage || !admits(*stage)) break;
      fusion.nodes.push_back(stage->node);
      fusion.epilogue.push_back(*stage);
    }
    while (!fusion.epilogue.empty() && fusion.epilogue.back().kind == StageKind::rearrange) {
      fusion.nodes.pop_back();
      fusion.epilogue.pop_back();
    }
    return fusion;
  }

  // An epilogue needs to know the scale and the zero point.
  bool is_plain_quantization(const GraphNode& node) const {
    const double scale = scalar_of(graph_, node.inputs[1]).value_or(0);
    return scale >= 0x1p-60 && scale <= 0x1p60 && integer_of(graph_, node.inputs[2]);
  }

  // D = act(scale * sums + C + bias). Sums of integers must first become reals, and may be quantised in the end.
  Fusion with_product_epilogue(const GraphNode& head, size_t channel_axis, bool has_bias) const {
    const Shape& shape = shape_of(head.outputs[0]);
    const Type type = graph_.tensor(head.outputs[0]).type;
    const Size& channels = shape[channel_axis];
    View result = View::dense(0, type, shape, with_last(shape.size(), {channel_axis}));
    bool has_residual = false, has_factor = false, has_free_factor = false;
    const bool of_integers = type == Type::s32;
    bool is_real = !of_integers, is_quantized = false;
    PointwiseChain activations;
    // Factors are multiplied with each other and into the bias, which can overflow or be NaN where the graph's own
    // order does not. So one that is not a constant of the model, or the scale of integers, must stand alone.
    const auto admit_factor = [&](TensorId factor, bool is_plain) {
      const double literal = std::abs(scalar_of(graph_, factor).value_or(1));
      const bool is_trusted = ((of_integers && is_plain && !has_factor && !has_bias) || flow_.is_constant(factor)) &&
                              literal >= FLT_MIN && literal <= FLT_MAX;
      if (has_residual || has_free_factor || (!is_trusted && (!is_plain || has_bias || has_factor))) return false;
      has_free_factor = !is_trusted;
      return has_factor = true;
    };
    return followed(head, [&](EpilogueStage& stage) {
      if (stage.kind == StageKind::rearrange) {
        const std::optional<View> next = view_after(graph_, stage, result);
        if (next) result = *next;
        return next && !result.is_empty();
      }
      if (stage.kind == StageKind::to_real) return !std::exchange(is_real, true);
      if (!is_real || is_quantized) return false;
      if (stage.kind == StageKind::quantize)
        return is_quantized = of_integers && !has_residual && is_plain_quantization(*stage.node);
      if (stage.kind == StageKind::activate) {
        const Pointwise& function = *pointwise_as<Pointwise>(stage.node);
        return (type == Type::f64 || fits_f32(function)) && activations.append(function);
      }
      if (!activations.empty()) return false;
      if (stage.kind == StageKind::batch_norm) {
        has_bias = true;
        return holds_channels(result, 1, channels) &&
               std::all_of(stage.node->inputs.begin() + 1, stage.node->inputs.end(),
                           [&](TensorId vector) { return admit_factor(vector, false); });
      }
      const bool is_vector = is_per_channel(shape_of(stage.operand), result, channels);
      if (stage.kind == StageKind::multiply || stage.kind == StageKind::divide)
        return is_vector && admit_factor(stage.operand, stage.kind == StageKind::multiply);
      // With a single row, a residual looks like a bias, and serves as one.
      if (is_vector) return has_bias = true;
      if (stage.kind != StageKind::add || has_residual || shape_of(stage.operand) != result.shape) return false;
      stage.kind = StageKind::add_residual;
      return has_residual = true;
    });
  }

  // y = act(normalised * scale + bias).
  Fusion with_norm_epilogue(const GraphNode& head) const {
    const Size elements = product(shape_of(head.outputs[0]));
    size_t inputs = head.inputs.size();
    bool has_activation = false;
    return followed(head, [&](const EpilogueStage& stage) {
      if (has_activation) return false;
      if (stage.kind == StageKind::activate) return has_activation = true;
      const bool is_next =
          (stage.kind == StageKind::multiply && inputs == 1) || (stage.kind == StageKind::add && inputs == 2);
      ++inputs;
      return is_next && (flow_.is_constant(stage.operand) || product(shape_of(stage.operand)) != elements);
    });
  }

  // A quantised result that is only added to another, and quantised again, never goes through memory.
  Fusion with_quantized_residual(Fusion fusion) const {
    if (fusion.epilogue.empty() || fusion.epilogue.back().kind != StageKind::quantize ||
        std::ranges::count(fusion.epilogue, StageKind::activate, &EpilogueStage::kind) > 0)
      return fusion;
    const GraphNode& inner = *fusion.nodes.back();
    const GraphTensor& integers = graph_.tensor(inner.outputs[0]);
    const auto is_plain = [&](const GraphNode* node) {
      return op_as<DequantizeOp>(node) != nullptr && !taken_[flow_.index_of(*node)] && is_plain_quantization(*node) &&
             graph_.tensor(node->inputs[0]).type == integers.type && shape_of(node->outputs[0]) == integers.shape;
    };
    const GraphNode* real = flow_.sole_reader(inner.outputs[0]);
    if (!is_plain(real) || integer_of(graph_, real->inputs[2]) != integer_of(graph_, inner.inputs[2])) return fusion;
    const std::optional<EpilogueStage> sum = stage_after(real->outputs[0]);
    if (!sum || sum->kind != StageKind::add || flow_.sole_reader(sum->operand) == nullptr ||
        !is_plain(producer_of(graph_, sum->operand)))
      return fusion;
    std::vector<EpilogueStage> stages{{StageKind::dequantize, real},
                                      {StageKind::add_quantized, sum->node, sum->operand}};
    std::optional<EpilogueStage> next = stage_after(sum->node->outputs[0]);
    if (next && next->kind == StageKind::activate && fits_f32(*pointwise_as<Pointwise>(next->node)))
      next = stage_after(stages.emplace_back(*next).node->outputs[0]);
    if (!next || next->kind != StageKind::quantize || !is_plain_quantization(*next->node) ||
        graph_.tensor(next->node->outputs[0]).type != integers.type)
      return fusion;
    stages.push_back(*next);
    for (const EpilogueStage& stage : stages) fusion.nodes.push_back(stage.node), fusion.epilogue.push_back(stage);
    return fusion;
  }

  bool is_matmul_with_epilogue(const GraphNode& head) const {
    if (op_as<IntegerMatmulOp>(&head) != nullptr) {
      // A zero point that is not known becomes a bias, which cannot differ within a batch.
      if (!integer_of(graph_, head.inputs[2]) && !is_one_matrix(shape_of(head.inputs[1]))) return false;
    } else if (op_as<MatmulOp>(&head) == nullptr) {
      return op_as<GroupedMatmulOp>(&head) != nullptr;
    }
    // A product that may have no terms is then not run, and so has no epilogue.
    return !may_lack_terms(graph_, head);
  }

  Fusion with_epilogue(const GraphNode& head) const {
    if (op_as<ConvOp>(&head) != nullptr) return with_product_epilogue(head, 1, head.inputs.size() > 2);
    if (op_as<IntegerConvOp>(&head) != nullptr) return with_product_epilogue(head, 1, false);
    if (is_matmul_with_epilogue(head)) return with_product_epilogue(head, shape_of(head.outputs[0]).size() - 1, false);
    if (op_as<LayerNormOp>(&head) != nullptr || op_as<GroupNormOp>(&head) != nullptr) return with_norm_epilogue(head);
    return {};
  }

  // A producer joins if nothing else needs its result, and if no element of that would be computed twice. A
  // quantised tensor is cheap to store, and the kernels that end in one are the fastest.
  Fusion map_ending_in(const GraphNode& last) const {
    const TensorId result = last.outputs[0];
    const Size elements = product(shape_of(result));
    std::set<const GraphNode*> members{&last};
    std::set<TensorId> inputs(last.inputs.begin(), last.inputs.end());
    // The vectors of a batch norm are read along its own channels, and are shared with no other node.
    const auto vectors_of = [](const GraphNode& node) { return op_as<BatchNormOp>(&node) != nullptr ? size_t{3} : 0; };
    if (vectors_of(last) > 0) inputs = {last.inputs[0]};
    size_t instructions = instructions_of(last), vectors = vectors_of(last);
    const auto is_read_as_value = [&](TensorId tensor) {
      return std::ranges::all_of(flow_.readers(tensor), [&](const GraphNode* reader) {
        return members.contains(reader) &&
               (vectors_of(*reader) == 0 || std::count(reader->inputs.begin() + 1, reader->inputs.end(), tensor) == 0);
      });
    };
    // Later tensors come first, so that all the readers of one have had their turn before it.
    for (auto next = inputs.end(); next != inputs.begin();) {
      const TensorId tensor = *--next;
      const GraphNode* node = producer_of(graph_, tensor);
      if (node == nullptr || !is_elementwise(*node) || op_as<QuantizeOp>(node) != nullptr ||
          taken_[flow_.index_of(*node)] || flow_.output_port(tensor) != nullptr ||
          flow_.is_constant(tensor) != flow_.is_constant(result) || product(shape_of(tensor)) != elements ||
          instructions + instructions_of(*node) > MapStep::kMostInstructions || !is_read_as_value(tensor))
        continue;
      std::set<TensorId> wider = inputs;
      wider.erase(tensor);
      wider.insert(node->inputs.begin(), vectors_of(*node) > 0 ? node->inputs.begin() + 1 : node->inputs.end());
      if (wider.size() + vectors + vectors_of(*node) > MapStep::kMostInputs) continue;
      inputs = std::move(wider);
      next = inputs.lower_bound(tensor);
      members.insert(node);
      instructions += instructions_of(*node);
      vectors += vectors_of(*node);
    }
    return {{members.begin(), members.end()}};
  }

  const Dataflow& flow_;
  const Graph& graph_;
  std::vector<bool> taken_;
  std::vector<Fusion> fusions_;
};

}  // namespace

std::optional<View> view_after(const Graph& graph, const EpilogueStage& stage, const View& before) {
  if (const auto* transpose = op_as<TransposeOp>(stage.node))
    return before.transposed(axes_of(*transpose, before.rank()));
  return before.reshaped(graph.tensor(stage.node->outputs[0]).shape);
}

std::optional<View> view_before(const Graph& graph, const EpilogueStage& stage, const View& after) {
  if (stage.kind != StageKind::rearrange) return after;
  if (const auto* transpose = op_as<TransposeOp>(stage.node))
    return after.transposed(inverse(axes_of(*transpose, after.rank())));
  return after.reshaped(graph.tensor(stage.node->inputs[0]).shape);
}

bool may_lack_terms(const Graph& graph, const GraphNode& product) {
  const Shape& b = graph.tensor(product.inputs[1]).shape;
  const Size& depth = graph.tensor(product.inputs[0]).shape.back();
  if (depth.least() >= 1 || b[b.size() - 2].least() >= 1) return false;
  // It does not matter if the result is then empty too.
  const Shape& result = graph.tensor(product.outputs[0]).shape;
  const Size elements = impl::product(result);
  return (depth == 0 || elements / depth * depth != elements) &&
         std::ranges::none_of(result, [&](const Size& extent) { return (depth - extent).least() >= 0; });
}

bool is_elementwise(const GraphNode& node) {
  return op_as<PointwiseOp>(&node) != nullptr || op_as<BatchNormOp>(&node) != nullptr ||
         op_as<QuantizeOp>(&node) != nullptr || op_as<DequantizeOp>(&node) != nullptr;
}

std::vector<Fusion> find_fusions(const Dataflow& flow, const PartitionRules& rules) { return Fuser(flow).run(rules); }

}  // namespace hone::impl
