// All the PTX instructions that the kernels use. Shared memory is named by its 32-bit addresses.
#define PTX static __device__ __forceinline__

PTX float float_of_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

PTX unsigned short half_of_float(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

PTX unsigned halves_of_floats(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return half_of_float(low) | (unsigned)half_of_float(high) << 16;
#endif
}

PTX unsigned short bfloat_of_float(float value);  // storage.cl defines it.

PTX unsigned bfloats_of_floats(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return bfloat_of_float(low) | (unsigned)bfloat_of_float(high) << 16;
#endif
}

// These two are off by up to two units in the last place, and take subnormal numbers for 0.
PTX float quick_reciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

PTX float quick_exp2(float value) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

// Also lets the next kernel start, and get as far as its own wait.
PTX void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Of the shared memory that the launch gives.
PTX unsigned shared_start() {
  extern __shared__ __align__(1024) unsigned char given[];
  return (unsigned)__cvta_generic_to_shared(given);
}

template <class T>
PTX T* shared_pointer(unsigned address) {
  return (T*)__cvta_shared_to_generic(address);
}

#if defined(MMA_SHAPE) || defined(WGMMA_TYPE)
PTX void store_shared(unsigned to, const unsigned (&words)[4]) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words[0]), "r"(words[1]), "r"(words[2]),
               "r"(words[3])
               : "memory");
}

// Copies 16 bytes, or writes as many zeros. They have arrived once wait_for_copies() has passed their group.
PTX void copy_async(unsigned to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(present ? 16 : 0) : "memory");
}

PTX void end_group_of_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kGroupsLeft>
PTX void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kGroupsLeft) : "memory");
}

// Four matrices of 8 rows by 16 bytes. Each lane names one row, and gets one word of each matrix.
PTX void load_matrices(unsigned (&words)[4], unsigned row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(row)
               : "memory");
}

// The same, with each matrix of 16-bit elements transposed.
PTX void load_transposed_matrices(unsigned (&words)[4], unsigned row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(row)
               : "memory");
}

// Left to itself, a tensor core would truncate.
PTX unsigned rounded_to_tf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}
#endif

#ifdef MMA_SHAPE
// A tile of 16 by 8 sums, over 32 bytes of terms. The whole warp must run it, so it may not be moved into a branch.
template <class T>
PTX void multiply_add(T (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned." MMA_SHAPE ".row.col." MMA_TYPES
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : MMA_SUM(sums[0]), MMA_SUM(sums[1]), MMA_SUM(sums[2]), MMA_SUM(sums[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
#endif
