// The readers of a T1 document's sections.
#pragma once

#include "tools/kernel_tuner/kernel/specification.h"
#include "tools/kernel_tuner/t1/field.h"

namespace hone::impl::t1 {

// What the sections that follow the space have in common.
struct Setting {
  std::filesystem::path folder;
  Scope scope;
  std::string essence = {};  // What was read from the knobs' lists of values, for Specification::essence.

  // An expression that may differ from candidate to candidate.
  Expression varying(const Field& field);
  // An expression that may not differ, as all candidates share what it describes.
  Expression fixed(const Field& field, bool has_index = false);
  // The value of a fixed() expression.
  Object constant(const Field& field);
};

Space read_space(const Field& section);
// Each knob's `Default` if that is among its values, and else its first value. It need not be admitted.
Point default_point(const Field& section, const Space& space);
// The default point with the changes that an object or a text names. Fails if that is not admitted.
Point read_baseline(const Field& section, const Space& space, const Field& changes);
Point read_baseline(const Field& section, const Space& space, const std::string& changes);

// A reference kernel takes what it leaves out from `tuned`.
KernelSource read_kernel(const Field& section, Setting& setting, const KernelSource* tuned);

std::vector<Argument> read_arguments(const Field& section, Language language, Setting& setting);
// With `has_reference`, an output that has no reference argument is compared with the reference's.
std::vector<Expectation> read_expectations(const Field& section, std::span<const Argument> arguments,
                                           bool has_reference, Setting& setting);

}  // namespace hone::impl::t1
