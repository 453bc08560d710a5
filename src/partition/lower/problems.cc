// Convolutions and matrix products, with their epilogues, as problems.
#include <algorithm>

#include "base/fail.h"
#include "partition/lower/epilogue_folder.h"
#include "partition/lower/zero_points.h"

namespace hone::impl {
namespace {

// How a problem says where a batch of matrices lies.
struct MatrixStorage {
  Order order = Order::row;
  int64_t pitch = kDense, batch_stride = kDense;

  bool is_dense() const { return pitch == kDense && batch_stride <= 0; }
};

// `shape` is the batch, the rows and the columns. Nothing unless each stride is dense or fixed, as those of a problem
// with ranges are.
std::optional<MatrixStorage> storage_of(const View& tensor, const Shape& shape) {
  const std::optional<View> view = tensor.reshaped(shape);
  if (!view) return std::nullopt;
  MatrixStorage storage{view->is_adjacent_along(2) ? Order::row : Order::col};
  const size_t along = storage.order == Order::row ? 2 : 1, across = 3 - along;
  if (!view->is_adjacent_along(along)) return std::nullopt;
  const Size& pitch = shape[across] == 1 ? shape[along] : view->strides[across];
  if (pitch != shape[along]) {
    if (!pitch.fixed() || pitch.most() < shape[along].most()) return std::nullopt;
    storage.pitch = pitch.most();
  }
  if (const Size& stride = view->strides[0]; shape[0] != 1 && stride != pitch * shape[across]) {
    if (!stride.fixed()) return std::nullopt;
    storage.batch_stride = stride.most();
  }
  return storage;
}

// An image or a filter is one row-major matrix, with a row for each pixel.
std::optional<MatrixStorage> pixels_of(const View& image) {
  const View last = image.transposed(channels_last(image.rank()));
  const auto storage = storage_of(last, {1, product(std::span(last.shape).first(last.rank() - 1)), last.shape.back()});
  return storage && storage->order == Order::row ? storage : std::nullopt;
}

// A product that is folded runs only once, so it takes B as an input.
bool packs(const GraphLowering& lowering, const View& b, const View& output) {
  return lowering.is_constant(b) && !lowering.is_constant(output);
}

bool is_image(const View& view) { return pixels_of(view).has_value(); }
bool is_filter(const View& view) { return is_image(view) && pixels_of(view)->is_dense(); }

// Gives a problem that has its direction the shape of the convolution of an `image` with a `filter`.
ProblemRule convolution_rule(Problem problem, const Window& window, int64_t groups, const Shape& image,
                             const Shape& filter) {
  const size_t rank = image.size() - 2;
  ConvShape& conv = problem.conv;
  conv.rank = int(rank);
  conv.c = image[1].most();
  conv.k = filter[0].most();
  conv.groups = groups;
  conv.filter = per_axis(evaluate({filter.begin() + 2, filter.end()}, {}), rank, 1);
  conv.stride = per_axis(window.stride, rank, 1);
  conv.dilation = per_axis(window.dilation, rank, 1);
  conv.pad = per_axis(window.pad, rank, 0);
  conv.pad_end = per_axis(window.pad_end, rank, 0);
  return [problem, image](const SizeReader& read) {
    Problem sized = problem;
    ConvShape& shape = sized.conv;
    shape.n = read(image[0], 1);
    for (int axis = kAxes - shape.rank; axis < kAxes; ++axis) {
      const int64_t least = std::max<int64_t>(1, shape.reach(axis) - shape.pad[axis] - shape.pad_end[axis]);
      shape.in[axis] = read(image[image.size() - kAxes + axis], least);
    }
    return sized;
  };
}

void lower_convolution(GraphLowering& lowering, const Fusion& fusion, ConvOp op, int64_t zero_b) {
  const GraphNode& node = *fusion.nodes[0];
  const AxisOrder order = channels_last(lowering.shape_of(node.inputs[0]).size());
  const ZeroPoints zeros(lowering, fusion, zero_b,
                         op.groups == 1 || lowering.shape_of(node.inputs[1])[1].most() % 4 == 0);
  const std::optional<View> padded = zeros.padded(lowering.view_of(node.inputs[0]), op.window);
  const View x = padded ? *padded : lowering.view_of(node.inputs[0], order, is_image);
  const View w = lowering.view_of(node.inputs[1], order, is_filter);
  std::vector<size_t> summed = row_major(w.rank());
  summed.erase(summed.begin());
  const bool has_bias = op_as<ConvOp>(&node) != nullptr && node.inputs.size() > 2;
  EpilogueFolder epilogue(lowering, fusion, 1, has_bias ? lowering.view_of(node.inputs[2]) : zeros.bias(summed));
  const std::vector<View> results = lowering.place(fusion, order, is_image);
  const View& y = results[0];
  if (y.is_empty()) return;
  if (x.is_empty()) fail(Status::unsupported, "its input is empty, but its output is not");

  Problem problem = epilogue.problem(Operation::conv);
  zeros.apply_to(problem);
  problem.lda = pixels_of(x)->pitch;
  problem.ldd = pixels_of(y)->pitch;
  // A transposed convolution is the data gradient of the one that goes from y to x.
  problem.conv.dir = op.transposed ? Direction::dgrad : Direction::fprop;
  lowering.emit(convolution_rule(problem, op.window, op.groups, op.transposed ? y.shape : x.shape, w.shape),
                epilogue.with_operands({{uid::a, x}, {uid::b, w}}, results), y, packs(lowering, w, y));
  zeros.correct(y, summed);
}

// The rewriting has left no vectors, and no fixed depth of 0.
void lower_matmul(GraphLowering& lowering, const Fusion& fusion, int64_t zero_b) {
  const GraphNode& node = *fusion.nodes[0];
  const Shape &shape = lowering.shape_of(node.outputs[0]), &b_shape = lowering.shape_of(node.inputs[1]);
  const Shape batches(shape.begin(), shape.end() - 2);
  const Size &rows = shape[batches.size()], &n = shape.back();
  // The two depths are equal at every valid size, so the tighter bound holds.
  const Size &a_depth = lowering.shape_of(node.inputs[0]).back(), &b_depth = b_shape[b_shape.size() - 2];
  const Size& k = a_depth.fixed() || (!b_depth.fixed() && a_depth.most() < b_depth.most()) ? a_depth : b_depth;
  // If the whole batch shares B, its matrices are the rows of one.
  const bool shares_b = is_one_matrix(b_shape);
  const Size batch = shares_b ? 1 : product(batches), m = shares_b ? product(batches) * rows : rows;

  // An operand that repeats along only some of the batch's axes is first copied to the whole batch.
  const auto operand = [&](TensorId tensor, const Shape& matrices, bool is_b) {
    const Shape& own = lowering.shape_of(tensor);
    Shape wide = is_b && shares_b ? Shape(own.size() - 2, 1) : batches;
    wide.insert(wide.end(), own.end() - 2, own.end());
    const auto is_usable = [&](const View& view) {
      const auto storage = storage_of(view.broadcast(wide), matrices);
      return storage && (storage->is_dense() || !is_b || !lowering.is_constant(view));
    };
    View view = lowering.view_of(tensor);
    if (!is_usable(view)) {
      const bool repeats = !is_usable(View::dense(view.buffer, view.type, view.shape, row_major(own.size())));
      view = lowering.dense_copy(repeats ? view.broadcast(wide) : view, row_major(repeats ? wide.size() : own.size()));
    }
    return std::pair(view, storage_of(view.broadcast(wide), matrices).value());
  };
  const auto [a, a_storage] = operand(node.inputs[0], {batch, m, a_depth}, false);
  const auto [b, b_storage] = operand(node.inputs[1], {batch, b_depth, n}, true);
  const ZeroPoints zeros(lowering, fusion, zero_b, true);
  const std::vector<size_t> summed{b_shape.size() - 2};
  EpilogueFolder epilogue(lowering, fusion, shape.size() - 1, zeros.bias(summed));
  const Shape d_matrices{batch, m, n};
  const std::vector<View> results = lowering.place(fusion, row_major(shape.size()), [&](const View& view) {
    const auto storage = storage_of(view, d_matrices);
    return storage && storage->order == Order::row && (storage->batch_stride == kDense || is_fixed({m, n}));
  });
  const View& d = results[0];
  if (d.is_empty()) return;
  const MatrixStorage d_storage = storage_of(d, d_matrices).value();

  Problem problem = epilogue.problem(Operation::gemm);
  zeros.apply_to(problem);
  problem.gemm.a = a_storage.order;
  problem.gemm.b = b_storage.order;
  problem.lda = a_storage.pitch;
  problem.ldb = b_storage.pitch;
  problem.ldd = d_storage.pitch;
  problem.gemm.stride_a = a_storage.batch_stride;
  problem.gemm.stride_b = b_storage.batch_stride;
  problem.gemm.stride_d = d_storage.batch_stride;
  const auto rule = [problem, batch, m, n, k](const SizeReader& read) {
    Problem sized = problem;
    sized.gemm.batch = read(batch, 1);
    sized.gemm.m = read(m, 1);
    sized.gemm.n = read(n, 1);
    sized.gemm.k = read(k, 1);
    return sized;
  };
  View sums = d;
  if (may_lack_terms(lowering.graph(), node)) {
    // No problem has a depth of 0, so a separate step writes zeros in that case. Each of the two steps gets an extra
    // axis, whose size of 0 or 1 switches it off or on.
    const Size has_terms = smaller(k, 1);
    lowering.copy(lowering.scalar(d.type, 0), d.with_axis(0, 1 - has_terms, 0));
    sums = d.with_axis(0, has_terms, 0);
  }
  lowering.emit(rule, epilogue.with_operands({{uid::a, a}, {uid::b, b}}, results), sums,
                packs(lowering, b, d) && batch.fixed());
  zeros.correct(d, summed);
}

constexpr std::array kGroupedOperands{uid::b, uid::group_scale, uid::group_offset};

}  // namespace

void lower_op(GraphLowering& lowering, const Fusion& fusion, const ConvOp& op) {
  lower_convolution(lowering, fusion, op, 0);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const IntegerConvOp& op) {
  lower_convolution(lowering, fusion, {op.window, op.groups}, op.zero_b);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const FilterGradientOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const AxisOrder order = channels_last(lowering.shape_of(node.inputs[0]).size());
  const View x = lowering.view_of(node.inputs[0], order, is_image);
  const View gradient = lowering.view_of(node.inputs[1], order, is_image);
  const View filter = lowering.place(node.outputs[0], order, is_filter);

  Problem problem = EpilogueFolder(lowering, fusion, 0).problem(Operation::conv);
  problem.lda = pixels_of(gradient)->pitch;
  problem.ldb = pixels_of(x)->pitch;
  problem.conv.dir = Direction::wgrad;
  lowering.emit(convolution_rule(problem, op.window, op.groups, x.shape, filter.shape),
                {{uid::a, gradient}, {uid::b, x}}, filter);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const MatmulOp& /*op*/) {
  lower_matmul(lowering, fusion, 0);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const IntegerMatmulOp& op) {
  lower_matmul(lowering, fusion, op.zero_b);
}

void lower_op(GraphLowering& lowering, const Fusion& fusion, const GroupedMatmulOp& op) {
  const GraphNode& node = *fusion.nodes[0];
  const Shape& shape = lowering.shape_of(node.outputs[0]);
  const Size m = product(std::span(shape).first(shape.size() - 1)), n = shape.back();
  const auto are_rows = [&](const View& view) {
    const auto storage = storage_of(view, {1, m, view.shape.back()});
    return storage && storage->order == Order::row;
  };
  const View a = lowering.view_of(node.inputs[0], row_major(shape.size()), are_rows);
  std::vector<StepOperand> operands{{uid::a, a}};
  for (const int64_t id : std::span(kGroupedOperands).first(node.inputs.size() - 1)) {
    operands.push_back({id, lowering.view_of(node.inputs[operands.size()], row_major(2), [](const View& view) {
                          const auto storage = storage_of(view, {1, view.shape[0], view.shape[1]});
                          return storage && storage->order == Order::row && storage->is_dense();
                        })});
  }
  const View b = operands[1].view;
  EpilogueFolder epilogue(lowering, fusion, shape.size() - 1);
  const std::vector<View> results = lowering.place(fusion, row_major(shape.size()), are_rows);
  const View& d = results[0];
  if (d.is_empty()) return;

  Problem problem = epilogue.problem(Operation::gemm);
  problem.type_b = op.bits == 4 ? Type::u4 : Type::u8;
  problem.zero_b = op.zero;
  problem.lda = storage_of(a, {1, m, a.shape.back()}).value().pitch;
  problem.ldd = storage_of(d, {1, m, n}).value().pitch;
  problem.gemm = {.n = n.most(),
                  .k = b.shape[1].most() * 8 / op.bits,
                  .b = Order::col,
                  .group = op.group,
                  .offset = node.inputs.size() > 3};
  const auto rule = [problem, m](const SizeReader& read) {
    Problem sized = problem;
    sized.gemm.m = read(m, 1);
    return sized;
  };
  lowering.emit(rule, epilogue.with_operands(std::move(operands), results), d, packs(lowering, b, d));
}

}  // namespace hone::impl
