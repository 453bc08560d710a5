// The text that a compiler is given.
#pragma once

#include <string>

#include "tools/kernel_tuner/kernel/specification.h"

namespace hone::impl {

// A line of `#define` for each knob.
std::string macros_of(const Space& space, const Point& point);

// A kernel's file, and what each configuration makes of it. The kernel and the space must outlive it.
class SourceText {
 public:
  SourceText(const KernelSource& kernel, const Space& space);

  // All that is compiled: the knobs, the macros that Kernel Tuner adds to them, and the file's text.
  std::string unit(const Point& point) const;
  // What the file needs before it to be compiled in this configuration by somebody else.
  std::string header(const Point& point) const;
  // The kernel's name, with the values in place of any knobs.
  std::string name(const Point& point) const;
  // The compiler's options, with the value in place of each {knob}. A value may give several words, or none.
  std::vector<std::string> options(const Point& point) const;

  const std::string& text() const { return text_; }

 private:
  std::string definitions(const Point& point) const;

  const KernelSource& kernel_;
  const Space& space_;
  const std::string text_;
};

// The same for all sizes and devices.
std::string family_of(const KernelSource& kernel);

// It changes with the specification's essence, its kernels' own files and its data files, but not with headers.
std::string digest_of(const Specification& specification);

}  // namespace hone::impl
