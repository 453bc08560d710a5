// T1, the JSON format in which Kernel Tuner and KTT state a tuning problem. This comment defines every key that `hone
// kernel` reads, and marks hone's extensions with (+). docs/kernels.md introduces the command, and examples/kernels/
// has two specifications.
//
// Paths start in the specification's folder. Comments are permitted. An error names its JSON path, and an empty space
// names the condition that emptied it. Unknown keys are ignored, unless one looks like a misspelling of a known key.
// Sizes, values and conditions are Python expressions, which ../expression/expression.h defines.
//
// THE SECTION ConfigurationSpace
//   TuningParameters  A list of knobs. Each has a Name, a Type (int, uint, float, bool or string), Values (an
//                     expression or a JSON list), and perhaps a Default.
//   Conditions        A list. Each has an Expression that a configuration must satisfy; its Parameters need not be
//                     complete. A condition that cannot be evaluated is an error, unless an earlier one on the same
//                     knobs rules that case out, as `b != 0` does for `a % b == 0`.
//
// THE SECTION KernelSpecification
//   Language         OpenCL, CUDA, C (+) or C++ (+). A C file that ends in .cc, .cpp or .cxx is C++. Vulkan is refused.
//   KernelFile       The source. Headers are also looked for in its folder.
//   KernelName       In C++ and CUDA it may be qualified or have template arguments. A knob's name in it stands for the
//                    knob's value.
//   KernelTypeNames  KTT's list of the template arguments.
//   CompilerOptions  A list with one word in each item; no shell sees them. {knob} stands for the knob's value, which
//                    may be several words or none: ["-O{level}", "{flags}"].
//   LocalSize        The size of a work-group: X, and perhaps Y and Z.
//   GlobalSize       The grid: X, and perhaps Y and Z.
//   GlobalSizeType   Whether GlobalSize counts work-items (OpenCL), which are rounded up to whole groups, or blocks
//                    (CUDA). The default is the language's.
//   ProblemSize      One size or a list of sizes, which expressions may name and --size replaces.
//   GridDivX, Y, Z   Lists of divisors. Kernel Tuner's grid is each ProblemSize over the product of its divisors, or
//                    over the local size if there are none, rounded up. With a ProblemSize, that grid is used if there
//                    is a GridDiv key or no GlobalSize.
//   SharedMemory     CUDA's dynamic shared memory, in bytes.
//   Device           PlatformId and DeviceId, or a part of the device's Name. The default is the first device of the
//                    language's kind.
//   Arguments        The kernel's parameters in order; see below.
// The section's other keys are under CHECKS below. Of those, ReferenceKernel and Baseline are hone's extensions.
//
// A kernel in C or C++ is a plain function, and needs no grid and no extern "C". $CC or $CXX (default: cc or c++)
// compiles it with -O2 and then the CompilerOptions. hone times the call, and ignores what it returns. NVRTC compiles a
// kernel in CUDA, with the headers of its toolkit.
//
// MACROS. Each knob is a macro: a bool is 1 or 0, and a string is its text without quotes. A kernel also gets what
// Kernel Tuner would give it, unless a knob has the same name:
//   kernel_tuner          1, so that `#ifndef kernel_tuner` can hold a source's own defaults.
//   block_size_x, _y, _z  The local size, in OpenCL and CUDA.
//   grid_size_x, _y, _z   The number of work-groups, in OpenCL and CUDA.
// In CUDA, a knob with loop_unroll_factor in its name is a constexpr int and not a macro. If it is 0, the lines
// `#pragma unroll NAME` are left out. --header writes all of these, but for C and C++ it writes kernel_tuner only if
// the kernel's file has that word.
//
// EACH OF THE ARGUMENTS
//   Name        For messages, for TargetName, and for a CUDA symbol.
//   Type        bool, int8 to int64, uint8 to uint64, half, bfloat16, float or double. The last four may be vectors of
//               2, 4, 8 or 16, as in float4. custom has TypeSize bytes.
//   MemoryType  Scalar; Vector; Local, which in CUDA adds to SharedMemory; or Symbol, which in CUDA fills the variable
//               of its Name and is not passed. A symbol is filled only once, so the kernel must not write it.
//   MemType     With Constant, a Vector in CUDA is passed and also fills the variable of its Name.
//   Size        The number of elements. Only a Local size may differ between candidates; the others can use max(knob).
//   AccessType  ReadOnly, WriteOnly or ReadWrite (the default). A WriteOnly vector starts poisoned, with NaN or an
//               unlikely integer, whatever its fill. One that the kernel adds to, or writes only in part, must be
//               ReadWrite.
//   Output      1 marks an output, which may be written even if it is ReadOnly. If any argument is marked, the others
//               are not compared with a reference kernel or a baseline. 0 exempts one argument.
//   FillType    Constant: every element is FillValue, or 0.
//               Random: from 0 up to, and without, FillValue (default: 1, or 100 for integers). The numbers are the
//               same on every run, and RandomSeed changes them.
//               Generator: DataSource is an expression of the index i.
//               BinaryRaw: DataSource is a file of the elements, as NumPy's tofile writes it, or a .npy file, whose
//               array is taken in C's order and converted to the Type. Size may be left out.
//               The default is Constant for a scalar, with a FillValue, or with ReferenceArguments. Otherwise it is
//               Random, since on zeros almost any two kernels agree. Script and BinaryHDF are refused.
// Every run, timed or not, starts from the same contents. Restoring them is not timed, and leaves them in the caches.
//
// A candidate fails to build if a parameter would read its argument as numbers of another type, such as a double vector
// for a float*. Signs and the widths of vector types do not count. A parameter may point to bytes or to a structure,
// and may take a half or a bfloat16 as a 16-bit integer. A custom argument fits any parameter.
//
// CHECKS. Before it is timed, a candidate runs once with guard zones round every vector. It is wrong if it writes
// there, changes a ReadOnly vector, or leaves an output that differs from what these keys give:
//   ReferenceArguments  Expected values: [{"TargetName": "y", "FillType": "BinaryRaw", "DataSource": "y.bin"}]. Each
//                       has the keys of a fill, and covers the argument that it targets.
//   ReferenceKernel     A kernel with the same arguments: {"KernelName": "plain"}. It covers the other vectors that may
//                       be written. It may have its own KernelFile, CompilerOptions and Language, so that plain C can
//                       check a GPU's kernel. On a GPU it states its own GlobalSize and LocalSize. It is compiled with
//                       the baseline's macros.
//   Baseline            A configuration, which is measured first: {"TILE": 8}, or --baseline TILE=8. It covers the same
//                       vectors, unless there is a reference kernel. Knobs that it leaves out take their Default, or
//                       else their first value; "default" leaves out all of them.
// With none of these keys, the baseline is "default", or the first admitted configuration if the conditions refuse that
// one. The Baseline "none" turns this comparison off. The output, the header and the T4 file say what was checked
// against what.
//
// hone refuses a kernel that has no output, unless the baseline is "none". It also refuses a check that could not fail:
// one in which every output is expected to stay as it starts, or to be zero while an argument starts as zero.
//
// ValidationMethod and ValidationThreshold (default: 1e-4) stand in a reference argument, or in KernelSpecification for
// all outputs. Without either key, the tolerance in docs/numerics.md applies.
//   SideBySideComparison          Each difference is within the threshold. A threshold alone means this.
//   SideBySideRelativeComparison  Each difference, over the expected value, is within the threshold.
//   AbsoluteDifference            The sum of the differences is within the threshold.
//
// THE OTHER SECTIONS give defaults for the command's flags.
//   Budget   A list such as [{"Type": "TuningDuration", "BudgetValue": 30}]. The Type is TuningDuration in seconds,
//            ConfigurationCount or ConfigurationFraction.
//   Search   Its Name is exhaustive (or brute_force, Deterministic), random (or random_sample), local (or greedy_ils,
//            greedy_mls) or model (or bayes_opt). Any other name gives a warning. Attributes are ignored.
//   General  OutputFile names the T4 file, in the current folder and with .json added. Its TimeUnit is Seconds,
//            Milliseconds (the default), Microseconds or Nanoseconds. FormatVersion and LoggingLevel are ignored, and
//            the OutputFormat is always JSON.
// The aim is always the least time.
#pragma once

#include <filesystem>
#include <string>

#include "tools/kernel_tuner/kernel/specification.h"

namespace hone::impl {

// `baseline`, unless it is empty, replaces the document's. It is "none", "default", or a tag such as "a=1,b=2" or a
// part of one. The kernel's source is not opened.
Specification read_t1(const std::string& text, const std::filesystem::path& folder, const std::string& baseline);

// The document with another ProblemSize, such as "512x256".
std::string with_problem_size(const std::string& text, const std::string& size);

}  // namespace hone::impl
