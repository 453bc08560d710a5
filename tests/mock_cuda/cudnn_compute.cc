#include <algorithm>
#include <cmath>

#include "cudnn_nodes.h"

namespace mock {
namespace {

using hone::impl::Type;
using Sizes = std::vector<int64_t>;

const Sizes& sizes_of(const Node& tensor) { return tensor.words(CUDNN_ATTR_TENSOR_DIMENSIONS); }

// Counts through every index below `sizes`.
void for_each(const Sizes& sizes, const std::function<void(const Sizes&)>& visit) {
  for (Sizes at(sizes.size());;) {
    visit(at);
    size_t i = sizes.size();
    while (i > 0 && ++at[i - 1] == sizes[i - 1]) at[--i] = 0;
    if (i == 0) return;
  }
}

// The attributes of the three directions are numbered alike: alpha, beta, the convolution, then w, x and y or their
// gradients.
struct Convolution {
  explicit Convolution(const Node& operation)
      : first(operation.attributes.begin()->first),
        alpha(operation.real(first, 1)),
        beta(operation.real(Node::Name(first + 1), 0)),
        shape(operation.node(Node::Name(first + 2))),
        w(operation.node(Node::Name(first + 3))),
        x(operation.node(Node::Name(first + 4))),
        y(operation.node(Node::Name(first + 5))) {}

  int64_t along(Node::Name name, size_t dimension) const { return shape.words(name).at(dimension - 2); }

  Node::Name first;
  double alpha, beta;
  const Node &shape, &w, &x, &y;
};

class Graph {
 public:
  Graph(const std::map<int64_t, void*>& pointers, Quirks quirks) : pointers_(pointers), quirks_(quirks) {}

  void convolve(const Node& operation) {
    const Convolution c(operation);
    const Sizes &filter = sizes_of(c.w), &in = sizes_of(c.x), &out = sizes_of(c.y);
    const int64_t features = filter[0] / (in[1] / filter[1]);
    const bool forward = operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
    const bool of_data = operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
    const bool mirrored = c.shape.word(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
    const auto factor = [&](const Node& tensor, const Sizes& at) {
      return quirks_.rounds_to_tf32 && tensor.word(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT
                 ? as_tf32(get(tensor, at))
                 : get(tensor, at);
    };
    std::map<Sizes, double> sums;
    Sizes window = filter;
    window[0] = 1;
    for_each(out, [&](const Sizes& y) {
      for_each(window, [&](Sizes w) {
        w[0] = y[1];
        Sizes x{y[0], y[1] / features * filter[1] + w[1]};
        for (size_t i = 2; i < in.size(); ++i) {
          x.push_back(y[i] * c.along(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, i) -
                      c.along(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, i) +
                      (mirrored ? filter[i] - 1 - w[i] : w[i]) * c.along(CUDNN_ATTR_CONVOLUTION_DILATIONS, i));
          if (x[i] < 0 || x[i] >= in[i]) return;
        }
        sums[forward   ? y
             : of_data ? x
                       : w] +=
            (forward ? factor(c.x, x) : factor(c.y, y)) * (forward || of_data ? factor(c.w, w) : factor(c.x, x));
      });
    });
    const Node& result = forward ? c.y : of_data ? c.x : c.w;
    for_each(sizes_of(result), [&](const Sizes& at) {
      set(result, at, c.alpha * sums[at] + (c.beta != 0 ? c.beta * get(result, at) : 0));
    });
  }

  void apply(const Node& operation) {
    const Node &function = operation.node(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR),
               &y = operation.node(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    const double upper = function.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, HUGE_VAL);
    const double slope = function.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
    for_each(sizes_of(y), [&](const Sizes& at) {
      const double x = operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1) *
                       get(operation.node(CUDNN_ATTR_OPERATION_POINTWISE_XDESC), at);
      const auto b = [&] {
        return operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1) *
               get(operation.node(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), at);
      };
      switch (function.word(CUDNN_ATTR_POINTWISE_MODE)) {
        case CUDNN_POINTWISE_ADD:
          return set(y, at, x + b());
        case CUDNN_POINTWISE_MUL:
          return set(y, at, x * b());
        case CUDNN_POINTWISE_RELU_FWD:
          if (x < 0 && slope != 0) return set(y, at, slope * x);
          return set(y, at, std::clamp(quirks_.loses_nan ? std::fmax(x, 0) : x, 0.0, upper));
        case CUDNN_POINTWISE_SWISH_FWD:
          return set(y, at, x / (1 + std::exp(-x)));
        case CUDNN_POINTWISE_SIGMOID_FWD:
          return set(y, at, 1 / (1 + std::exp(-x)));
        case CUDNN_POINTWISE_TANH_FWD:
          return set(y, at, std::tanh(x));
        case CUDNN_POINTWISE_GELU_FWD:
          return set(y, at, x * (1 + std::erf(x / std::sqrt(2))) / 2);
        default:
          sound = false;
      }
    });
  }

  bool sound = true;

 private:
  // A dimension of size 1 is broadcast.
  std::pair<Array, int64_t> find(const Node& tensor, const Sizes& at) {
    int64_t place = 0, span = 1;
    for (size_t i = 0; i < at.size(); ++i) {
      place += at[i] % sizes_of(tensor)[i] * tensor.words(CUDNN_ATTR_TENSOR_STRIDES)[i];
      span += (sizes_of(tensor)[i] - 1) * tensor.words(CUDNN_ATTR_TENSOR_STRIDES)[i];
    }
    const int64_t uid = tensor.word(CUDNN_ATTR_TENSOR_UNIQUE_ID), type = tensor.word(CUDNN_ATTR_TENSOR_DATA_TYPE);
    Array array{type == CUDNN_DATA_HALF       ? Type::f16
                : type == CUDNN_DATA_BFLOAT16 ? Type::bf16
                : type == CUDNN_DATA_DOUBLE   ? Type::f64
                                              : Type::f32,
                nullptr};
    if (tensor.word(CUDNN_ATTR_TENSOR_IS_VIRTUAL) == 0) {
      array.data = pointers_.contains(uid) ? pointers_.at(uid) : nullptr;
      if (array.holds(span, tensor.word(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT))) return {array, place};
      sound = false;
    }
    virtual_[uid].resize(span);
    return {{array.type, virtual_[uid].data()}, place};
  }

  double get(const Node& tensor, const Sizes& at) {
    const auto [array, place] = find(tensor, at);
    return array.get(place);
  }

  void set(const Node& tensor, const Sizes& at, double value) {
    const auto [array, place] = find(tensor, at);
    array.set(place, value);
  }

  const std::map<int64_t, void*>& pointers_;
  const Quirks quirks_;
  std::map<int64_t, std::vector<double>> virtual_;
};

}  // namespace

bool has_consistent_shapes(const Node& operation) {
  if (operation.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
    return sizes_of(operation.node(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)) ==
           sizes_of(operation.node(CUDNN_ATTR_OPERATION_POINTWISE_YDESC));
  }
  const Convolution c(operation);
  const Sizes &filter = sizes_of(c.w), &in = sizes_of(c.x), &out = sizes_of(c.y);
  const size_t rank = c.shape.word(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) + 2;
  bool sound = rank >= 4 && in.size() == rank && filter.size() == rank && out.size() == rank && in[0] == out[0] &&
               filter[0] == out[1] && in[1] % filter[1] == 0;
  for (size_t i = 2; i < rank && sound; ++i) {
    const int64_t padded =
        in[i] + c.along(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, i) + c.along(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, i);
    sound = out[i] == (padded - (filter[i] - 1) * c.along(CUDNN_ATTR_CONVOLUTION_DILATIONS, i) - 1) /
                              c.along(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, i) +
                          1;
  }
  return sound;
}

bool compute(const Node& graph, const std::map<int64_t, void*>& pointers, Quirks quirks) {
  Graph state(pointers, quirks);
  for (const Node& operation : graph.attributes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).nodes) {
    operation.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR ? state.apply(operation) : state.convolve(operation);
  }
  return state.sound;
}

}  // namespace mock
