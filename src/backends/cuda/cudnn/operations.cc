#include "backends/cuda/cudnn/operations.h"

#include <algorithm>
#include <optional>

#include "backends/gpu/operands.h"
#include "backends/gpu/traits.h"

namespace hone::impl::cuda {
namespace {

constexpr int64_t kFirstVirtualUid = uid::scale + 1;

std::optional<cudnnDataType_t> data_type(Type type) {
  switch (stored_as(type)) {
    case Type::f64:
      return CUDNN_DATA_DOUBLE;
    case Type::f32:
      return CUDNN_DATA_FLOAT;
    case Type::f16:
      return CUDNN_DATA_HALF;
    case Type::bf16:
      return CUDNN_DATA_BFLOAT16;
    default:
      return std::nullopt;
  }
}

// Nothing for a function that cuDNN lacks, or whose limits it is not known to keep. hone's own epilogue then runs.
std::optional<cudnnPointwiseMode_t> activation_mode(const PointwiseChain& act) {
  if (!act.single()) return std::nullopt;
  switch (act.first().function()) {
    case Activation::relu:
    case Activation::relu6:
    case Activation::leaky_relu:
      return CUDNN_POINTWISE_RELU_FWD;
    case Activation::silu:
      return CUDNN_POINTWISE_SWISH_FWD;
    case Activation::gelu:
      return CUDNN_POINTWISE_GELU_FWD;
    case Activation::sigmoid:
      return CUDNN_POINTWISE_SIGMOID_FWD;
    case Activation::tanh:
      return CUDNN_POINTWISE_TANH_FWD;
    default:
      return std::nullopt;
  }
}

// The attributes of one direction's operation.
struct Roles {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name a, b, d, convolution, alpha, beta;
};

constexpr std::array<Roles, 3> kRoles{
    {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};

class Chain {
 public:
  Chain(const Cudnn& api, const Problem& problem, Type bias)
      : api_(api),
        p_(problem),
        bias_(bias),
        rank_(std::max(2, problem.conv.rank)),
        compute_(data_type(gpu::sum_type(problem)).value()) {}

  // In the order of cuDNN's precompiled pattern: convolution, residual, bias, activation.
  std::vector<Descriptor> operations() const {
    std::vector<int64_t> steps;  // The uid of each pointwise operation's second input; 0 for the activation.
    for (const int64_t id : {uid::scale, uid::c, uid::bias}) {
      if (uses(p_, id)) steps.push_back(id);
    }
    if (p_.act != Activation::none) steps.push_back(0);
    const auto result = [&](size_t step) {
      return tensor(step == steps.size() ? uid::d : kFirstVirtualUid + int64_t(step));
    };
    Descriptor value = result(0);
    std::vector<Descriptor> all{convolution(value)};
    for (size_t i = 0; i < steps.size(); ++i) {
      const Descriptor next = result(i + 1);
      all.push_back(pointwise(steps[i], std::exchange(value, next), next));
    }
    return all;
  }

 private:
  std::vector<int64_t> spatial(const Spatial& values) const { return {values.end() - rank_, values.end()}; }

  Descriptor& set_scalar(Descriptor& descriptor, Descriptor::Name name, double value) const {
    return compute_ == CUDNN_DATA_DOUBLE ? descriptor.set(name, value) : descriptor.set(name, float(value));
  }

  // Dimensions are always in the order N, C, (D), H, W; the strides tell the layout. Uids beyond hone's are virtual.
  Descriptor tensor(int64_t id) const {
    const bool is_virtual = id >= kFirstVirtualUid, is_vector = id == uid::bias || id == uid::scale;
    const Tensor own = tensor_of(p_, is_virtual ? uid::d : id);
    const Type type = id == uid::bias ? bias_ : own.type;
    std::vector<int64_t> sizes, strides;
    std::vector<int> order{Tensor::kOuter, Tensor::kChannel};
    for (int axis = kAxes - rank_; axis < kAxes; ++axis) order.push_back(Tensor::kSpatial + axis);
    for (const int i : order) {
      sizes.push_back(own.dims[i].extent);
      strides.push_back(is_vector && p_.conv.layout == Layout::nchw && i != Tensor::kOuter ? 1 : own.dims[i].stride);
    }
    const int64_t alignment = is_virtual ? gpu::kDefaultAlignment : gpu::alignment_of(p_, {.slot = {id}, .type = type});
    return Descriptor(api_, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, is_virtual ? compute_ : data_type(type).value())
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual)
        .finalize();
  }

  // cuDNN works the groups out from the filter's channels.
  Descriptor convolution(const Descriptor& result) const {
    const ConvShape& s = p_.conv;
    const Roles& roles = kRoles[static_cast<size_t>(s.dir)];
    Descriptor operation(api_, roles.type);
    operation.set(roles.a, tensor(uid::a)).set(roles.b, tensor(uid::b)).set(roles.d, result);
    operation.set(roles.convolution,
                  Descriptor(api_, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, compute_)
                      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, s.flip ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION)
                      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{rank_})
                      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, spatial(s.pad))
                      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, spatial(s.pad_end))
                      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, spatial(s.dilation))
                      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, spatial(s.stride))
                      .finalize());
    set_scalar(operation, roles.alpha, p_.alpha.real());
    return set_scalar(operation, roles.beta, 0).finalize();
  }

  Descriptor function(int64_t step) const {
    const cudnnPointwiseMode_t mode = step == uid::scale ? CUDNN_POINTWISE_MUL
                                      : step != 0        ? CUDNN_POINTWISE_ADD
                                                         : activation_mode(p_.act).value();
    Descriptor descriptor(api_, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    descriptor.set(CUDNN_ATTR_POINTWISE_MODE, mode).set(CUDNN_ATTR_POINTWISE_MATH_PREC, compute_);
    if (mode == CUDNN_POINTWISE_RELU_FWD) descriptor.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN);
    if (step == 0 && p_.act == Activation::relu6) set_scalar(descriptor, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, 6);
    if (step == 0 && p_.act == Activation::leaky_relu)
      set_scalar(descriptor, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, p_.act.first().a());
    return descriptor.finalize();
  }

  Descriptor pointwise(int64_t step, const Descriptor& input, const Descriptor& result) const {
    Descriptor operation(api_, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function(step));
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input).set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (step != 0) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor(step));
    set_scalar(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
    return set_scalar(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, step == uid::c ? p_.beta.real() : 1).finalize();
  }

  const Cudnn& api_;
  const Problem& p_;
  const Type bias_;
  const int rank_;  // cuDNN has no convolutions of rank 1.
  const cudnnDataType_t compute_;
};

}  // namespace

std::vector<Descriptor> operations_of(const Cudnn& api, const Problem& p, Type bias) {
  if (!p.is_conv() || !data_type(p.type_a) || !data_type(p.type_b) || !data_type(p.type_d)) return {};
  if (p.conv.crops() || (p.act != Activation::none && !activation_mode(p.act))) return {};
  if (p.act == Activation::leaky_relu && p.act.first().a() == 0) return {};  // 0 times minus infinity would be NaN.
  return Chain(api, p, bias).operations();
}

}  // namespace hone::impl::cuda
