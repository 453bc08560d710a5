// The tiles that work on f32 and f64. The others are in a file of their own, so that the two compile side by side.
#include "backends/cpu/microkernels/paired.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/tile_float.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

const TileSet& float_tiles(TileKind kind, bool wide) {
  if (kind == TileKind::across) return wide ? across_tiles<Arithmetic::f64>() : across_tiles<Arithmetic::f32>();
  return wide ? tiles<AlongTile, Arithmetic::f64>(1) : tiles<AlongTile, Arithmetic::f32>(1);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const TileSet& tile_set(TileKind kind, Arithmetic arithmetic, Isa isa) {
  if (kind == TileKind::paired) return pairing(isa).tiles;
  if (arithmetic != Arithmetic::f32 && arithmetic != Arithmetic::f64) return narrow_tile_set(arithmetic, isa);
  return HONE_FOR_ISA(isa, float_tiles)(kind, arithmetic == Arithmetic::f64);
}

}  // namespace hone::impl::cpu
#endif
