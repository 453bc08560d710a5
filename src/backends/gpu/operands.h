// How the kernels hold and reach a problem's numbers.
#pragma once

#include <optional>
#include <string_view>

#include "backends/gpu/nest.h"

namespace hone::impl::gpu {

// An element's type in a kernel, and how it is read and written there.
struct Storage {
  std::string_view type, kind;
};
std::optional<Storage> storage_of(Type type);

// Whether integer sums are the result as they stand.
bool is_bare(const Problem& problem);
bool finishes_in_doubles(const Problem& problem);
// Whether kernels can read and write the problem's types and layout. Some types need doubles.
bool is_served(const Problem& problem, bool doubles);

// Whether it is a convolution whose groups are too narrow for tiles.
bool has_small_groups(const Problem& problem);

// The type in which sums are kept between stages.
Type sum_type(const Problem& problem);
// That of one stage: a stage that adds up floats does so whatever the problem's type.
Type sum_type(const Problem& problem, const Nest& nest);

inline bool is_constant(const Problem& problem, const Operand& operand) {
  return operand.slot.uid == uid::b && problem.const_b;
}
// Whether neighbouring terms of the sum lie at most two elements apart in the operand's memory.
bool along_sum(const Nest& nest, const Operand& operand);
// The bytes to which an operand's start is known to be aligned.
int64_t alignment_of(const Problem& problem, const Operand& operand);
// The same for each of its vectors, which are `width` adjacent steps of the loops `along`, from a multiple of `width`
// on. It is no more than a vector's size.
int64_t vector_alignment(const Problem& p, const Nest& nest, const Operand& x, const Loops& along, int64_t width);

}  // namespace hone::impl::gpu
