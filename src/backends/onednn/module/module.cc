// libhone_onednn.so: the only code that includes or links oneDNN.
#include "backends/onednn/module.h"

#include <omp.h>

#include <cstdio>
#include <dnnl.hpp>
#include <optional>
#include <string>
#include <utility>

#include "backends/onednn/module/clamp.h"

namespace hone::impl::onednn {
namespace {

using dnnl::memory;

// OpenMP keeps a thread count for each calling thread.
class Threads {
 public:
  explicit Threads(int count) { omp_set_num_threads(count); }
  ~Threads() { omp_set_num_threads(before_); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

 private:
  int before_ = omp_get_max_threads();
};

memory::desc describe(const Operand& operand, bool any = false) {
  using Type = memory::data_type;
  const Type type =
      std::array{Type::f32, Type::f16, Type::bf16, Type::s8, Type::u8, Type::s32}.at(size_t(operand.element));
  const memory::dims sizes(operand.sizes.begin(), operand.sizes.begin() + operand.rank);
  if (any) return {sizes, type, memory::format_tag::any};
  return {sizes, type, memory::dims(operand.strides.begin(), operand.strides.begin() + operand.rank)};
}

dnnl::algorithm algorithm_of(Eltwise eltwise) {
  switch (eltwise) {
    case Eltwise::relu:
      return dnnl::algorithm::eltwise_relu;
    case Eltwise::clip:
      return dnnl::algorithm::eltwise_clip;
    case Eltwise::swish:
      return dnnl::algorithm::eltwise_swish;
    case Eltwise::gelu_erf:
      return dnnl::algorithm::eltwise_gelu_erf;
    case Eltwise::gelu_tanh:
      return dnnl::algorithm::eltwise_gelu_tanh;
    case Eltwise::logistic:
      return dnnl::algorithm::eltwise_logistic;
    case Eltwise::tanh:
      return dnnl::algorithm::eltwise_tanh;
    case Eltwise::hardsigmoid:
      return dnnl::algorithm::eltwise_hardsigmoid;
    case Eltwise::hardswish:
      return dnnl::algorithm::eltwise_hardswish;
    case Eltwise::none:
      break;
  }
  return dnnl::algorithm::undef;
}

dnnl::primitive_attr attributes_of(const Request& r) {
  dnnl::post_ops ops;
  if (r.beta != 0) ops.append_sum(r.beta);
  if (r.post_op.algorithm != Eltwise::none && r.clamped.rank == 0)
    ops.append_eltwise(algorithm_of(r.post_op.algorithm), r.post_op.alpha, r.post_op.beta);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(ops);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);  // Whatever $ONEDNN_DEFAULT_FPMATH_MODE says.
  if (r.alpha != 1) attributes.set_scales_mask(DNNL_ARG_SRC, 0);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

class Primitive {
 public:
  Primitive(const Request& request, Sizes& sizes) : request_(request) {
    const Threads threads(request.threads);
    const dnnl::primitive_desc chosen = choose();
    primitive_ = dnnl::primitive(chosen);
    scratchpad_ = chosen.scratchpad_desc();
    sizes.workspace = scratchpad_.get_size();
    for (Slot* slot : {&a_, &b_, &d_}) {
      slot->given = describe(slot == &a_ ? request.a : slot == &b_ ? request.b : request.d);
      slot->used = chosen.query_md(dnnl::query::exec_arg_md, slot->argument);
      if (request.resident || slot->given == slot->used || (slot == &b_ && request.const_b)) continue;
      slot->staged_at = (sizes.workspace + 255) / 256 * 256;
      sizes.workspace = *slot->staged_at + slot->used.get_size();
      slot->in = dnnl::reorder(dnnl::reorder::primitive_desc(engine_, slot->given, engine_, slot->used));
    }
    if (request.beta != 0) d_.in = dnnl::reorder(dnnl::reorder::primitive_desc(engine_, d_.given, engine_, d_.used));
    if (d_.staged_at) out_ = dnnl::reorder(dnnl::reorder::primitive_desc(engine_, d_.used, engine_, d_.given));
    sizes.packed = {a_.used.get_size(), b_.used.get_size(), d_.used.get_size()};
    if (request.resident && request.clamped.rank > 0) {
      const auto elements = int64_t(d_.used.get_size() / memory::data_type_size(d_.used.get_data_type()));
      request_.clamped = {request.clamped.element, 1, {elements}, {1}};
    }
  }

  void pack(Role role, const void* given, void* packed) const {
    const Slot& slot = role == Role::a ? a_ : role == Role::b ? b_ : d_;
    const Threads threads(request_.threads);
    dnnl::stream stream(engine_);
    memory from(slot.given, engine_, const_cast<void*>(given)), to(slot.used, engine_, packed);
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
  }

  void run(const Arguments& given) const {
    const Threads threads(request_.threads);
    dnnl::stream stream(engine_);
    const auto place = [&](const Slot& slot, void* data, void* source) {
      memory used(slot.used, engine_, slot.staged_at ? static_cast<char*>(given.workspace) + *slot.staged_at : data);
      if (source != nullptr && source != used.get_data_handle()) {
        slot.in.execute(stream, {{DNNL_ARG_FROM, {slot.given, engine_, source}}, {DNNL_ARG_TO, used}});
      }
      return std::pair(slot.argument, used);
    };
    std::unordered_map<int, memory> arguments{place(a_, given.a, given.a),
                                              place(b_, given.b, given.b),
                                              place(d_, given.d, given.c),
                                              {DNNL_ARG_SCRATCHPAD, {scratchpad_, engine_, given.workspace}}};
    float alpha = request_.alpha;
    if (request_.bias) arguments.emplace(DNNL_ARG_BIAS, memory(bias_, engine_, given.bias));
    if (alpha != 1) {
      arguments.emplace(DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC,
                        memory({{1}, memory::data_type::f32, memory::format_tag::a}, engine_, &alpha));
    }
    primitive_.execute(stream, arguments);
    if (d_.staged_at)
      out_.execute(stream, {{DNNL_ARG_FROM, arguments[d_.argument]}, {DNNL_ARG_TO, {d_.given, engine_, given.d}}});
    stream.wait();
    if (request_.clamped.rank > 0) clamp(request_.clamped, request_.bounds, given.d);
  }

 private:
  // A tensor as the caller has it, and as oneDNN uses it.
  struct Slot {
    int argument;
    memory::desc given = {}, used = {};
    std::optional<size_t> staged_at = {};
    dnnl::primitive in = {};
  };

  dnnl::primitive_desc choose() {
    const Request& r = request_;
    const dnnl::primitive_attr attributes = attributes_of(r);
    memory::dims channels{r.d.sizes[1]};
    if (r.kind == Kind::matmul) {
      channels.assign(r.d.rank, 1);
      channels.back() = r.d.sizes[r.d.rank - 1];
    }
    if (r.bias) bias_ = {channels, memory::data_type::f32, memory::dims(channels.size(), 1)};
    if (r.kind == Kind::matmul) {
      return dnnl::matmul::primitive_desc(engine_, describe(r.a), describe(r.b, r.blocked), bias_, describe(r.d),
                                          attributes);
    }
    const auto spatial = [&](const std::array<int64_t, 3>& sizes) {
      return memory::dims(sizes.end() - (r.a.rank - 2), sizes.end());
    };
    const memory::dims stride = spatial(r.stride), gaps = spatial(r.dilation), pad = spatial(r.pad),
                       pad_end = spatial(r.pad_end);
    const memory::desc x = describe(r.kind == Kind::fprop ? r.a : r.kind == Kind::dgrad ? r.d : r.b, r.blocked);
    const memory::desc w = describe(r.kind == Kind::wgrad ? r.d : r.b, true),
                       y = describe(r.kind == Kind::fprop ? r.d : r.a, r.blocked);
    const dnnl::algorithm direct = dnnl::algorithm::convolution_direct;
    if (r.kind == Kind::fprop) {
      return dnnl::convolution_forward::primitive_desc(engine_, dnnl::prop_kind::forward_inference, direct, x, w, bias_,
                                                       y, stride, gaps, pad, pad_end, attributes);
    }
    const dnnl::convolution_forward::primitive_desc hint(engine_, dnnl::prop_kind::forward_training, direct, x, w, y,
                                                         stride, gaps, pad, pad_end);
    a_.argument = DNNL_ARG_DIFF_DST;
    if (r.kind == Kind::dgrad) {
      d_.argument = DNNL_ARG_DIFF_SRC;
      return dnnl::convolution_backward_data::primitive_desc(engine_, direct, x, w, y, stride, gaps, pad, pad_end, hint,
                                                             attributes);
    }
    b_.argument = DNNL_ARG_SRC;
    d_.argument = DNNL_ARG_DIFF_WEIGHTS;
    return dnnl::convolution_backward_weights::primitive_desc(engine_, direct, x, w, y, stride, gaps, pad, pad_end,
                                                              hint, attributes);
  }

  Request request_;
  const dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  Slot a_{DNNL_ARG_SRC}, b_{DNNL_ARG_WEIGHTS}, d_{DNNL_ARG_DST};
  memory::desc bias_, scratchpad_;
  dnnl::primitive primitive_, out_;
};

template <class Action>
bool attempt(Message& message, const Action& action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    std::snprintf(message.data(), message.size(), "%s", error.what());
    return false;
  }
}

const char* version() {
  static const std::string kText = std::to_string(dnnl::version()->major) + '.' +
                                   std::to_string(dnnl::version()->minor) + '.' +
                                   std::to_string(dnnl::version()->patch);
  return kText.c_str();
}

void* create(const Request& request, Sizes& sizes, Message& message) {
  Primitive* primitive = nullptr;
  attempt(message, [&] { primitive = new Primitive(request, sizes); });
  return primitive;
}

void destroy(void* primitive) { delete static_cast<Primitive*>(primitive); }

bool pack(const void* primitive, Role role, const void* given, void* packed, Message& message) {
  return attempt(message, [&] { static_cast<const Primitive*>(primitive)->pack(role, given, packed); });
}

bool run(const void* primitive, const Arguments& arguments, Message& message) {
  return attempt(message, [&] { static_cast<const Primitive*>(primitive)->run(arguments); });
}

void wake_threads(int threads) {
#pragma omp parallel num_threads(threads)
  asm volatile("");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): see kModuleSymbol.
extern "C" __attribute__((visibility("default")))
const Module hone_onednn_module_4{version, create, destroy, pack, run, wake_threads};

}  // namespace hone::impl::onednn
