// The instructions that only Hopper has: barriers in shared memory, the copy engine, and products of a warpgroup.

// What cuTensorMapEncodeTiled() or cuTensorMapEncodeIm2col() has made.
struct __align__(64) TensorMap {
  unsigned long opaque[16];
};

// The value of the first lane, which tells the compiler that all have the same.
PTX int uniform(int value) { return __shfl_sync(~0U, value, 0); }

// True in one lane of the warp, and always in the same.
PTX bool is_elected() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

PTX void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

// ---- A barrier's phase ends when `count` threads have arrived, and all the bytes that they expect.

PTX void make_barrier(unsigned barrier, int count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(count) : "memory");
}

PTX void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// At the same barrier of another block of the cluster.
PTX void arrive_in_block(unsigned barrier, int block) {
  asm volatile(
      "{ .reg .u32 far; mapa.shared::cluster.u32 far, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [far]; }" ::"r"(
          barrier),
      "r"(block)
      : "memory");
}

// Afterwards, each block of the cluster may use the barriers that the others have made.
PTX void wait_for_cluster() {
  asm volatile(
      "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
          : "memory");
}

PTX void arrive_expecting(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

// The barrier must be in this phase or the next, as only the parity counts. The phase before the first has ended.
PTX void wait_for_end(unsigned barrier, int phase) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier),
      "r"(phase & 1)
      : "memory");
}

// ---- The copy engine

// Lets it see what this thread has written to shared memory.
PTX void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The box goes to the same place in the first `kBlocks` blocks of the cluster, or for 1 in this block.
template <int kBlocks>
PTX void load_box(unsigned to, unsigned barrier, const TensorMap& map, int i0, int i1, int i2, int i3) {
#define LOAD_BOX(modifier, operand)                                                                   \
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" modifier \
               " [%0], [%2, {%3, %4, %5, %6}], [%1]" operand ";"                                      \
               :                                                                                      \
               : "r"(to), "r"(barrier), "l"(&map), "r"(i0), "r"(i1), "r"(i2), "r"(i3),                \
                 "h"((unsigned short)((1 << kBlocks) - 1))                                            \
               : "memory")
  if constexpr (kBlocks == 1) {
    LOAD_BOX("", "");
  } else {
    LOAD_BOX(".multicast::cluster", ", %7");
  }
}

// One tap of the window that starts at this pixel, and of those that follow it.
PTX void load_windows(unsigned to, unsigned barrier, const TensorMap& map, int channel, int x, int y, int image,
                      unsigned short tap_x, unsigned short tap_y) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4, %5, %6}], [%1], {%7, %8};"
      :
      : "r"(to), "r"(barrier), "l"(&map), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(tap_x), "h"(tap_y)
      : "memory");
}

PTX void store_box(unsigned from, const TensorMap& map, int i0, int i1, int i2, int i3) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5}], [%0];"
      "cp.async.bulk.commit_group;"
      :
      : "r"(from), "l"(&map), "r"(i0), "r"(i1), "r"(i2), "r"(i3)
      : "memory");
}

// Until all but this thread's last few boxes have been read out of shared memory.
template <int kBoxesLeft>
PTX void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kBoxesLeft) : "memory");
}

// ---- Products. All four warps of a warpgroup run each of these.

PTX void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
PTX void end_group_of_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

#if A_IN_REGISTERS
// Starts on 64 by TILE_COLUMNS sums, over 32 bytes of terms. Each warp has its rows of A as mma.sync would take them.
PTX void start_product(float (&sums)[TILE_COLUMNS / 2], const unsigned (&a)[4], unsigned long b, bool add) {
  asm volatile(WGMMA_TEXT : WGMMA_SUMS(sums) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"((int)add));
}
#else
// Starts on 64 by TILE_COLUMNS sums, over 32 bytes of terms of two matrices in shared memory.
PTX void start_product(float (&sums)[TILE_COLUMNS / 2], unsigned long a, unsigned long b, bool add) {
  asm volatile(WGMMA_TEXT : WGMMA_SUMS(sums) : "l"(a), "l"(b), "r"((int)add));
}
#endif

template <int kGroupsLeft>
PTX void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroupsLeft) : "memory");
}

// Keeps the compiler from reading the sums before the wait that precedes this.
PTX void receive(float (&sums)[TILE_COLUMNS / 2]) { asm volatile("" : WGMMA_SUMS(sums)::"memory"); }
