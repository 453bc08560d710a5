// Small problems that together reach every portable GPU engine, direction, layout, rank and part of the epilogue.
#pragma once

#include <array>

namespace hone::impl {

inline constexpr std::array kGpuCases{
    "conv c=8 k=9 in=9x10 filter=3 pad=1 bias=1 beta=0.5 act=relu const=b",
    "conv dir=dgrad c=8 k=8 in=13x14 filter=3 pad=0x1 layout=nchw scale=1 act=gelu",
    "conv dir=dgrad n=2 c=3 k=5 in=11 filter=4 stride=3 dilation=2 pad=2 flip=1 bias=1 pre_act=1",
    "conv dir=wgrad n=2 c=3 k=5 in=3x4x7 filter=2 stride=1x1x2 pad=1 layout=nchw beta=1",
    "conv c=19 k=19 groups=19 in=4x7 filter=3 pad=1 act=relu6 reduce=1 dtype=f16 const=b",
    "conv dir=wgrad n=3 c=6 k=12 groups=6 in=6x7 filter=2x3",
    "gemm batch=2 m=3 n=19 k=300 b=col alpha=0.3 act=silu dtype=bf16",
    "gemm m=21 n=18 k=19 a=col d=col dtype=u8:s8 out=s8 zero_a=3 zero_d=-2 out_scale=0.013 bias=1",
};

// Problems and tags that take each kind of chunk in the products' kernels, and each reason for a shorter one.
inline constexpr std::array<std::array<const char*, 2>, 12> kChunkCases{{
    {"conv c=16 k=24 in=9x7 filter=3 pad=1 stride=2 dtype=f16",
     "implicit:items=64,rows=2,width=2,vectors=2,depth=16,split=2,b=direct"},
    {"conv c=16 k=20 in=5x4 filter=3 pad=1 dtype=u8:s8 zero_a=3 const=b",
     "implicit:items=64,rows=4,width=4,vectors=1,depth=16,split=1"},
    {"conv dir=wgrad n=3 c=4 k=8 in=6x6 filter=3 pad=1",
     "implicit:items=64,rows=6,width=2,vectors=1,depth=8,split=2,b=direct"},
    {"conv dir=wgrad n=3 c=5 k=6 in=6x6 layout=nchw",
     "implicit:items=64,rows=1,width=1,vectors=1,depth=8,split=2,b=direct"},
    {"conv c=8 k=8 in=2x8 filter=1x3 pad=0x4 layout=nchw",
     "implicit:items=64,rows=4,width=1,vectors=1,depth=8,split=1,b=direct"},
    {"gemm m=20 n=12 k=22 a=col dtype=f64", "gemm:items=128,rows=1,width=1,vectors=3,depth=8,split=1,b=direct"},
    {"gemm m=9 n=8 k=24 align=8", "gemm:items=64,rows=1,width=4,vectors=1,depth=16,split=1,b=direct"},
    {"gemm m=1 n=130 k=20 dtype=f64", "gemm:items=256,rows=1,width=1,vectors=1,depth=8,split=1,b=packed"},
    {"conv c=12 k=6 in=5x5 filter=3 pad=1", "implicit:items=0,rows=4,width=2,vectors=2,depth=4,split=1,b=direct"},
    {"gemm m=5 n=8 k=262 dtype=bf16", "gemm:items=0,rows=2,width=4,vectors=1,depth=4,split=2,b=direct"},
    {"conv c=16 k=3 in=3x3 filter=3 pad=1 dtype=u8:s8 zero_a=5", "dot:items=32,rows=2,columns=2,split=1"},
    {"gemm m=3 n=5 k=520 dtype=f16", "dot:items=32,rows=2,columns=4,split=2"},
}};

}  // namespace hone::impl
