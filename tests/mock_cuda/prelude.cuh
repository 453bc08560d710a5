// CUDA's built-ins for the host's compiler, and the instructions of ptx.cuh as the PTX manual defines them.
#include <utility>

#include "model.h"

static mock::Thread* const* model_current;
#define MODEL (**model_current)
#define threadIdx MODEL.index
#define blockIdx MODEL.block
#define blockDim MODEL.block_size
#define gridDim MODEL.grid_size
#define __syncthreads() MODEL.wait_for_block()
#define __syncwarp() MODEL.gather(nullptr, 0, nullptr)
#define __global__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, value)
#define __builtin_assume_aligned(pointer, bytes) \
  (MODEL.require((unsigned long)(pointer) % (bytes) == 0, "a pointer is less aligned than was promised"), pointer)
#define memcpy __builtin_memcpy
#define exp __builtin_exp
#define expm1 __builtin_expm1
#define log __builtin_log
#define log1p __builtin_log1p
#define sin __builtin_sin
#define cos __builtin_cos
#define sqrt __builtin_sqrt
#define pow __builtin_pow
#define fmod __builtin_fmod
#define fabs __builtin_fabs
#define floor __builtin_floor
#define ceil __builtin_ceil
#define erf __builtin_erf
#define erfc __builtin_erfc
#define tanh __builtin_tanh
#define rint __builtin_rint

template <class... Types, std::size_t... kPlaces>
void model_call(void (*kernel)(Types...), void** arguments, std::index_sequence<kPlaces...>) {
  kernel(*static_cast<Types*>(arguments[kPlaces])...);
}

template <class... Types>
const unsigned long* model_sizes(void (*)(Types...)) {
  static const unsigned long sizes[]{sizeof(Types)..., 0};
  return sizes;
}

template <class... Types>
constexpr auto model_places(void (*)(Types...)) {
  return std::index_sequence_for<Types...>();
}

inline float float_of_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short half_of_float(float value) { return __builtin_bit_cast(unsigned short, (_Float16)value); }
inline unsigned halves_of_floats(float low, float high) { return half_of_float(low) | half_of_float(high) << 16U; }
static inline unsigned short bfloat_of_float(float value);
inline unsigned bfloats_of_floats(float low, float high) { return bfloat_of_float(low) | bfloat_of_float(high) << 16U; }

inline float model_flushed(float value) { return fabs(value) < 0x1p-126F ? 0 * value : value; }
inline float quick_reciprocal(float value) { return model_flushed(1 / model_flushed(value)); }
inline float quick_exp2(float value) { return model_flushed(__builtin_exp2f(value)); }

inline void await_earlier_kernels() { MODEL.has_awaited = true; }
inline unsigned shared_start() { return MODEL.shared_start; }

template <class T>
T* shared_pointer(unsigned address) {
  return (T*)((char*)MODEL.shared(address / 16 * 16) + address % 16);
}

// Element `i` of a factor, whose type has this name in PTX.
inline double model_element(const char* type, const unsigned* words, int i) {
  const auto* halves = (const unsigned short*)words;
  switch (*type) {
    case 'f':
      return float_of_half(halves[i]);
    case 'b':
      return __uint_as_float((unsigned)halves[i] << 16);
    case 't':
      return __uint_as_float(words[i] & ~0x1FFFU);
    case 's':
      return ((const signed char*)words)[i];
    default:
      return ((const unsigned char*)words)[i];
  }
}

// A tensor core rounds its sums toward zero.
inline float model_truncated(double sum) {
  const float nearest = sum;
  return fabs(nearest) > fabs(sum) && nearest - nearest == 0 ? __builtin_nextafterf(nearest, 0) : nearest;
}

#ifdef WGMMA_TYPE
#include "hopper.cuh"
#endif

#if defined(MMA_SHAPE) || defined(WGMMA_TYPE)
inline void store_shared(unsigned to, const unsigned (&words)[4]) { __builtin_memcpy(MODEL.shared(to), words, 16); }
inline void copy_async(unsigned to, const void* from, bool present) { MODEL.copy_later(to, present ? from : nullptr); }
inline void end_group_of_copies() { MODEL.commit_copies(); }
inline unsigned rounded_to_tf32(unsigned bits) { return (bits + 0x1000) & ~0x1FFFU; }

template <int kGroupsLeft>
void wait_for_copies() {
  MODEL.wait_for_copies(kGroupsLeft);
}

// "Warp-level matrix load instruction: ldmatrix": lanes 8i to 8i + 7 name the rows of matrix i, and four lanes share a
// row.
inline void load_matrices(unsigned (&words)[4], unsigned row) {
  unsigned rows[32];
  MODEL.gather(&row, 1, rows);
  for (int i = 0; i < 4; ++i) words[i] = MODEL.shared(rows[8 * i + MODEL.lane / 4])[MODEL.lane % 4];
}

// With ".trans", four lanes share a column instead.
inline void load_transposed_matrices(unsigned (&words)[4], unsigned row) {
  unsigned rows[32];
  MODEL.gather(&row, 1, rows);
  for (int i = 0; i < 8; ++i) {
    const unsigned own = rows[i / 2 * 8 + MODEL.lane % 4 * 2 + i % 2];
    ((unsigned short*)words)[i] = ((const unsigned short*)MODEL.shared(own))[MODEL.lane / 4];
  }
}

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  unsigned all[32];
  MODEL.gather((const unsigned*)&value, 1, all);
  return __builtin_bit_cast(T, all[lane]);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, MODEL.lane ^ distance);
}
#endif

#ifdef MMA_SHAPE
// "Matrix Fragments for mma.m16n8k8" (tf32), "m16n8k16" (16-bit floats) and "m16n8k32" (8-bit integers).
template <class T>
void multiply_add(T (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  const int k = MMA_SHAPE[6] == '8' ? 8 : MMA_SHAPE[6] == '1' ? 16 : 32;
  const unsigned own[6]{a[0], a[1], a[2], a[3], b0, b1};
  unsigned all[32][6];
  MODEL.gather(own, 6, all[0]);
  const char *a_type = __builtin_strchr(MMA_TYPES, '.') + 1, *b_type = __builtin_strchr(a_type, '.') + 1;
  double left[16][32], right[32][8];
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane >> 2, in_group = lane % 4;
    for (int i = 0; i < k / 2; ++i) {
      const bool upper = k == 8 ? i == 0 || i == 2 : k == 16 ? i < 2 || (4 <= i && i < 6) : i < 4 || (8 <= i && i < 12);
      const int column = k == 8    ? in_group + (i < 2 ? 0 : 4)
                         : k == 16 ? in_group * 2 + (i & 1) + (i < 4 ? 0 : 8)
                                   : in_group * 4 + (i & 3) + (i < 8 ? 0 : 16);
      left[upper ? group : group + 8][column] = model_element(a_type, all[lane], i);
    }
    for (int i = 0; i < k / 4; ++i) {
      const int row = k == 8    ? in_group + 4 * i
                      : k == 16 ? in_group * 2 + (i & 1) + (i < 2 ? 0 : 8)
                                : in_group * 4 + (i & 3) + (i < 4 ? 0 : 16);
      right[row][group] = model_element(b_type, all[lane] + 4, i);
    }
  }
  for (int i = 0; i < 4; ++i) {
    double sum = 0;
    for (int term = 0; term < k; ++term)
      sum += left[(MODEL.lane >> 2) + (i < 2 ? 0 : 8)][term] * right[term][MODEL.lane % 4 * 2 + (i & 1)];
    sums[i] = k == 32 ? T(sums[i] + (T)(SignedSum)sum) : T(model_truncated(sums[i] + sum));
  }
}
#endif
