// Limits Highway to the targets that Isa names. The build includes this file before any other.
#pragma once

#define HWY_COMPILE_ALL_ATTAINABLE
// The kernels also run on processors that lack these two, as machine.cc does not ask for them.
#define HWY_DISABLE_PCLMUL_AES
#ifndef HONE_VECTOR_TARGETS
#define HONE_VECTOR_TARGETS (HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON)
#endif
#define HWY_DISABLED_TARGETS ~(HONE_VECTOR_TARGETS | HWY_EMU128 | HWY_SCALAR | HONE_BASELINE)

// The target that the compiler's own flags imply must stay enabled.
#define HONE_BASELINE (HWY_BASELINE_TARGETS & -HWY_BASELINE_TARGETS)
