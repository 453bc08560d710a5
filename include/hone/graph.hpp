// Graphs of operations, which a Plan runs as a whole. docs/api.md introduces them, and docs/operations.md lists the
// operations and their attributes. Axes are in the order of ONNX and PyTorch: batch, channels, then space.
//
// Inputs, constants and outputs are a graph's ports, and each has a name and a uid. Every other tensor is virtual: it
// lies in the workspace, or nowhere if its operation is fused. An output must not overlap another tensor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hone/hone.hpp"

namespace hone {

namespace impl {
class Graph;
class Size;
}  // namespace impl

// The upper end of a range that has none.
inline constexpr int64_t kOpenEnd = int64_t{1} << 48;

// A number, or an expression in a graph's named sizes.
class HONE_EXPORT Size {
 public:
  Size(int64_t value = 0) : value_(value) {}

  // Its value, unless that depends on a named size.
  std::optional<int64_t> fixed() const { return expression_ ? std::nullopt : std::optional(value_); }
  // "768", "12*batch" or "(height+1)/2". Sizes with equal texts are equal.
  std::string text() const;
  bool operator==(const Size& other) const { return text() == other.text(); }

 private:
  friend impl::Access;
  int64_t value_;
  std::shared_ptr<const impl::Size> expression_;
};

HONE_EXPORT Size operator+(const Size& one, const Size& other);
HONE_EXPORT Size operator-(const Size& one, const Size& other);
HONE_EXPORT Size operator*(const Size& one, const Size& other);
// It rounds down.
HONE_EXPORT Size operator/(const Size& dividend, const Size& divisor);

using Shape = std::vector<Size>;

// A tensor of a graph, which it keeps alive.
class HONE_EXPORT Tensor {
 public:
  Graph graph() const;
  std::string name() const;
  DataType dtype() const;
  Shape shape() const;
  // The number by which it is bound or set: the first, if it has several. It is 0 while the tensor is virtual.
  int64_t uid() const;

 private:
  friend impl::Access;
  Tensor(std::shared_ptr<impl::Graph> graph, size_t id) : graph_(std::move(graph)), id_(id) {}
  std::shared_ptr<impl::Graph> graph_;
  size_t id_;
};

// How the caller holds an input, a constant or an output.
struct PortOptions {
  std::optional<Layout> layout = {};  // nhwc puts axis 1 innermost in memory. It does not change the order of the axes.
  Shape strides = {};                 // In elements, in place of a layout. Without either, the tensor is contiguous.
  int64_t uid = 0;                    // If 0, the lowest positive number that is free.
};

struct ConvOptions {
  std::optional<Tensor> bias = {};
  Extents stride = {}, dilation = {}, pad = {};  // 1, 1 and 0 if empty.
  Extents pad_end = {};                          // `pad` if empty.
  int64_t groups = 1;
  Extents output_pad = {};  // Only for conv_transpose().
};

struct PoolOptions {
  Extents stride = {}, dilation = {}, pad = {}, pad_end = {};  // As for a convolution.
  bool ceil = false;
  bool count_pad = false;
};

// A weight is scale * (code - zero) + offset.
struct GroupedOptions {
  std::optional<Tensor> offsets = {};
  int64_t bits = 4;
  int64_t zero = 0;
  bool int8 = false;  // Whether the activations may be rounded to 8 bits.
};

struct AttentionOptions {
  std::optional<Tensor> mask = {};
  bool causal = false;
  std::optional<double> scale = {};
};

struct NormOptions {
  std::optional<Tensor> scale = {}, bias = {};
  double epsilon = 1e-5;
};

// A graph grows by one operation at a time, and is valid at every moment. An error names the operation or the tensor,
// and leaves the graph as it was.
// Copies share the graph, and one thread at a time may add to it. A plan does not see what is added later.
class HONE_EXPORT Graph {
 public:
  Graph();
  // The text must name an output. More may be added to the graph.
  explicit Graph(std::string_view text);
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  // Parsing it gives the same graph, with the same uids.
  std::string text() const;
  Tensor tensor(std::string_view name) const;
  // A named size, or an expression such as "2*tokens".
  Size size(std::string_view expression) const;

  // A size that is given at run time, from `least` to `most` inclusive.
  Size add_size(std::string_view name, int64_t least, int64_t most = kOpenEnd);
  // An empty name is made up, here and below.
  Tensor input(std::string_view name, const Shape& shape, DataType dtype = DataType::f32, const PortOptions& port = {});
  // Its elements are given to Plan::set_constant().
  Tensor constant(std::string_view name, const Shape& shape, DataType dtype = DataType::f32,
                  const PortOptions& port = {});
  // A number without axes that is part of the graph. Patterns are recognised only by their literals, so a scalar such
  // as the 0.5 of a GELU should not be a constant.
  Tensor literal(double value, DataType dtype = DataType::f32);
  // Returns the uid. The name is the tensor's by default.
  int64_t output(const Tensor& tensor, std::string_view name = {}, const PortOptions& port = {});

  // Any operation, as in a line of text: add("conv", {x, w}, "stride=2 pad=3"). Returns its first output.
  Tensor add(std::string_view keyword, const std::vector<Tensor>& inputs, std::string_view attributes = {},
             std::string_view name = {});
  // The same, with all its outputs. There are no names, or one for each.
  std::vector<Tensor> add_node(std::string_view keyword, const std::vector<Tensor>& inputs,
                               std::string_view attributes = {}, const std::vector<std::string>& names = {});
  // An output, as in a line of text: add_output(y, "name=logits layout=nhwc"). Returns the uid.
  int64_t add_output(const Tensor& tensor, std::string_view attributes);

  // The methods below are spellings of add().

  Tensor conv(const Tensor& x, const Tensor& filter, const ConvOptions& options = {});
  Tensor conv_transpose(const Tensor& x, const Tensor& filter, const ConvOptions& options = {});
  Tensor matmul(const Tensor& a, const Tensor& b);
  // `codes` are u8 [n, k * bits / 8], and `scales` f32 [n, groups].
  Tensor grouped_matmul(const Tensor& a, const Tensor& codes, const Tensor& scales, int64_t group,
                        const GroupedOptions& options = {});
  Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

  // The parameters are those of problem text, as {-2, 2} for clip:-2:2.
  Tensor activate(const Tensor& x, Activation function, const std::vector<double>& parameters = {});
  Tensor relu(const Tensor& x) { return activate(x, Activation::relu); }
  Tensor gelu(const Tensor& x) { return activate(x, Activation::gelu); }
  Tensor select(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
  Tensor cast(const Tensor& x, DataType dtype);
  // The integers have the type of the zero point.
  Tensor quantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
    return add("quantize", {x, scale, zero});
  }
  Tensor dequantize(const Tensor& x, const Tensor& scale, const Tensor& zero) {
    return add("dequantize", {x, scale, zero});
  }

  Tensor max_pool(const Tensor& x, const Extents& filter, const PoolOptions& options = {});
  Tensor average_pool(const Tensor& x, const Extents& filter, const PoolOptions& options = {});
  Tensor global_max_pool(const Tensor& x);
  Tensor global_average_pool(const Tensor& x);
  // `attributes` choose the method, as in "mode=linear".
  Tensor resize(const Tensor& x, const Shape& sizes, std::string_view attributes = {});

  // Over all axes if none is given. With `keep` the axes stay, with a size of 1.
  Tensor sum(const Tensor& x, const std::vector<int64_t>& axes = {}, bool keep = false);
  Tensor mean(const Tensor& x, const std::vector<int64_t>& axes = {}, bool keep = false);
  Tensor softmax(const Tensor& x, int64_t axis = -1);
  // Over the axes from `axis` on.
  Tensor layer_norm(const Tensor& x, const NormOptions& options = {}, int64_t axis = -1);
  Tensor rms_norm(const Tensor& x, const NormOptions& options = {}, int64_t axis = -1);
  Tensor group_norm(const Tensor& x, int64_t groups, const NormOptions& options = {});
  Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const Tensor& mean,
                    const Tensor& variance, double epsilon = 1e-5);

  // One size may be -1, for whatever is left.
  Tensor reshape(const Tensor& x, const Shape& shape);
  // `order` has the input's axis for each of the output's.
  Tensor transpose(const Tensor& x, const std::vector<int64_t>& order);
  Tensor broadcast(const Tensor& x, const Shape& shape);
  // As Python's begin:end:step.
  Tensor slice(const Tensor& x, int64_t axis, const std::optional<Size>& begin, const std::optional<Size>& end,
               int64_t step = 1);
  std::vector<Tensor> split(const Tensor& x, int64_t axis, const Shape& sizes);
  Tensor concat(const std::vector<Tensor>& parts, int64_t axis);
  // `attributes` choose the filling, as in "mode=reflect" or "value=1".
  Tensor pad(const Tensor& x, const Shape& before, const Shape& after, std::string_view attributes = {});
  Tensor gather(const Tensor& data, const Tensor& indices, int64_t axis = 0);

 private:
  friend impl::Access;
  explicit Graph(std::shared_ptr<impl::Graph> state) : state_(std::move(state)) {}
  std::shared_ptr<impl::Graph> state_;
};

// They broadcast as in NumPy. A number becomes a literal of the tensor's type.
inline Tensor operator-(const Tensor& x) { return x.graph().add("neg", {x}); }
inline Tensor operator+(const Tensor& x, const Tensor& y) { return x.graph().add("add", {x, y}); }
inline Tensor operator-(const Tensor& x, const Tensor& y) { return x.graph().add("sub", {x, y}); }
inline Tensor operator*(const Tensor& x, const Tensor& y) { return x.graph().add("mul", {x, y}); }
inline Tensor operator/(const Tensor& x, const Tensor& y) { return x.graph().add("div", {x, y}); }
inline Tensor operator+(const Tensor& x, double y) { return x + x.graph().literal(y, x.dtype()); }
inline Tensor operator-(const Tensor& x, double y) { return x - x.graph().literal(y, x.dtype()); }
inline Tensor operator*(const Tensor& x, double y) { return x * x.graph().literal(y, x.dtype()); }
inline Tensor operator/(const Tensor& x, double y) { return x / x.graph().literal(y, x.dtype()); }
inline Tensor operator+(double x, const Tensor& y) { return y + x; }
inline Tensor operator-(double x, const Tensor& y) { return y.graph().literal(x, y.dtype()) - y; }
inline Tensor operator*(double x, const Tensor& y) { return y * x; }
inline Tensor operator/(double x, const Tensor& y) { return y.graph().literal(x, y.dtype()) / y; }

// An input, a constant or an output of a graph, at the sizes of its plan.
struct Port {
  enum class Role { input, output, constant };

  int64_t uid;
  std::string name;
  Role role;
  DataType dtype;
  std::vector<int64_t> shape, strides;  // In elements.
  size_t bytes;                         // From its first element to its last.
};

// The shape of what the caller is about to bind.
struct BoundShape {
  int64_t uid;
  std::vector<int64_t> shape;
};

// One kernel of a graph's plan.
struct Step {
  std::string name;        // Of the last tensor that it computes.
  std::string operations;  // Their keywords, as in "conv+batch_norm+relu". A change of layout is "copy".
  // These three are set if it is a convolution, a product or attention, which are what hone tunes.
  std::string problem;
  std::string description;  // As Plan::describe().
  double seconds = 0;       // As Plan::seconds().
};

}  // namespace hone
