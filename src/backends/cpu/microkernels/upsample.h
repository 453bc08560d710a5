// The kernels of the engine `upsample`, in f32. Their lanes are the outputs of a frame, in the order of memory.
#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/machine/machine.h"
#include "backends/cpu/microkernels/epilogue.h"

namespace hone::impl::cpu {

// The outputs of a frame repeat their inputs with the period of a pixel, so a vector needs the inputs from some place
// in that period on. A slot holds those of two vectors' worth of places, from a multiple of the lanes on. So the kernel
// finds any vector in one slot, and the slots of neighbouring inputs at a distance that it knows.
constexpr int64_t kVectorsInASlot = 2;

// Fills a slot for each of `pixels` inputs. Its element e becomes element sources[e] of the input.
struct InputSpread {
  const float* from;
  int64_t from_pitch;
  float* slots;
  int64_t pixels;
  std::span<const int32_t> sources;  // For one vector, or for two.
};

// Sums the first `elements` outputs of some frames, a vector at a time. The last vector ends with them, and so may
// repeat some of the one before it. A term of the sum is one or two neighbouring taps along x, and has a row of weights
// for each. For tap j of a term, a vector of frame q has its inputs at
//
//   slots + the term's offset + the vector's offset + (q + j) * the size of a slot
//
// Offsets and pitches are in elements. Up to a vector beyond the weights, `start` and `bias` is read, and has no
// effect.
struct FrameSums {
  int64_t frames, elements, taps;
  const float* slots;
  std::span<const int64_t> later_terms;  // The offsets of all terms but the first, whose offset is 0.
  const int64_t* vector_offsets;         // Of all vectors but the last. If there is less than one, its offset is 0.
  int64_t last_offset;
  const float* weights;
  int64_t weight_pitch;
  const float* start;  // What each element's sum starts from.
  // If there is one, it is plain and has no C, and is applied with a bias for each element.
  const Epilogue* epilogue;
  const float* bias;
  float* d;
  int64_t hop;  // From one frame to the next in `d`. If there are several, it equals `elements`.
};

struct UpsampleKernels {
  void (*spread)(const InputSpread&);
  void (*sum_frames)(const FrameSums&);
};

const UpsampleKernels& upsample_kernels(Isa isa);

}  // namespace hone::impl::cpu
