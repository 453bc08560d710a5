// Products with weights that are quantised in groups.
//
// A graph's operation has one zero point. A zero point z for each group becomes the offset scale · (zero − z).
#include "frontends/onnx/translate/rules.h"
#include "ops/matmul/groups.h"

namespace hone::impl::translation {
namespace {

// The rows of bytes that hold codes of 4 bits, as rows of f32.
Value unpacked(Value bytes) {
  const Value pairs = unsqueeze(cast(bytes, Type::f32), 2), high = call(Function::floor, {pairs * (1.0 / 16)});
  return reshape(concat({pairs - high * 16, high}, 2), {bytes.size(0), bytes.size(1) * 2});
}

// The other way round.
Value packed(Value codes) { return cast(slice(codes, 1, 0, {}, 2) + slice(codes, 1, 1, {}, 2) * 16, Type::u8); }

// `zeros`, if given, are the zero points of the groups in f32. They take the place of the operation's own.
Value grouped_product(const GroupedMatmulOp& op, Value a, Value codes, Value scales, std::optional<Value> zeros) {
  if (!zeros) return apply_op(op, {a, codes, scales});
  return apply_op(op, {a, codes, scales, (like(scales, double(op.zero)) - *zeros) * scales});
}

Value as_rows(const Node& node, size_t input, int64_t n, int64_t length, std::string_view what) {
  if (const Size count = product(node[input].shape()); count != Size(n) * length) {
    invalid("with block_size={}, its {} must have {} x {} elements, and not {}", node.integer("block_size"), what, n,
            length, count.text());
  }
  return reshape(node[input], {n, length});
}

Values matmul_n_bits(const Node& node) {
  const int64_t n = node.integer("N"), k = node.integer("K"), bits = node.integer("bits", 4);
  if (bits != 4 && bits != 8) lacks("weights of {} bits", bits);
  if (node.flag("weight_prepacked")) lacks("weights that are packed for another device");
  if (node.has(4)) lacks("groups that g_idx scatters");
  const GroupedMatmulOp op{bits, node.integer("block_size"), 1 << (bits - 1), node.integer("accuracy_level", 0) == 4};
  if (op.group < kGroupUnit || op.group % kGroupUnit != 0 || op.group > INT32_MAX)
    invalid("block_size={}: expected a multiple of {}", op.group, kGroupUnit);
  if (std::min(n, k) < 1 || std::max(n, k) > INT32_MAX) invalid("N={} and K={} must be from 1 to 2^31-1", n, k);
  const int64_t groups = ceil_div(k, op.group), bytes = ceil_div(k * bits, 8);
  const Value codes = slice(as_rows(node, 1, n, groups * op.group * bits / 8, "weights"), 1, 0, bytes);
  const Value scales = cast(as_rows(node, 2, n, groups, "scales"), Type::f32);
  std::optional<Value> zeros;
  if (node.has(3) && node[3].type() == Type::u8 && bits == 4) {
    zeros = slice(unpacked(as_rows(node, 3, n, ceil_div(groups, 2), "zero points")), 1, 0, groups);
  } else if (node.has(3)) {
    zeros = cast(as_rows(node, 3, n, groups, "zero points"), Type::f32);
  }
  Value a = node[0];
  if (k * bits % 8 != 0) a = concat({a, broadcast(like(a, 0), joined(part_of(a.shape(), 0, a.rank() - 1), {1}))}, -1);
  return {plus_input(grouped_product(op, a, codes, scales, zeros), node, 5)};
}

constexpr Rule kGroupedRules[] = {
    {"com.microsoft.MatMulNBits", 1, 6, "K N accuracy_level bits block_size weight_prepacked", matmul_n_bits},
};

}  // namespace

Value weighted(Value a, Value b, bool is_transposed) {
  const std::optional<QuantizedBlocks> blocks = b.draft->blocks_of(b);
  const auto plain = [&] { return matmul(a, is_transposed && b.rank() > 1 ? swap_axes(b, -2, -1) : b); };
  if (!blocks || blocks->axis != (is_transposed ? 1 : 0) || blocks->size % kGroupUnit != 0) return plain();
  if (!is_byte(blocks->codes.type()) || !is_fixed(b.shape()) || product(b.shape()) == 0) return plain();
  const auto rows_of = [&](Value x) {
    return cast(is_transposed || x.rank() == 0 ? x : swap_axes(x, 0, 1), Type::f32);
  };
  const int64_t bits = b.draft->has_four_bits(blocks->codes) && a.size(-1).most() % 2 == 0 ? 4 : 8;
  const int64_t middle = 1 << (bits - 1), shift = blocks->codes.type() == Type::s8 ? middle : 0;
  const Value codes = rows_of(blocks->codes) + double(shift);
  const std::optional<double> zero = scalar_of(blocks->zero);
  return grouped_product({bits, blocks->size, zero ? int64_t(*zero) + shift : middle}, a,
                         bits == 4 ? packed(codes) : cast(codes, Type::u8), rows_of(blocks->scale),
                         zero ? std::nullopt : std::optional(rows_of(blocks->zero) + double(shift)));
}

Rules grouped_rules() { return kGroupedRules; }

}  // namespace hone::impl::translation
