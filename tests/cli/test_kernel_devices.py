"""hone kernel on OpenCL, and on the stand-ins for CUDA."""

import ctypes
from pathlib import Path

import pytest
from specifications import N, by_knob, knob, save, specification, vector

GRID = {"GlobalSize": {"X": str(N)}, "LocalSize": {"X": "8"}}

OPENCL = """
    #include "factor.h"
    __kernel void twice(int n, __global const float* x, __global float* y, __local float* staged) {
      const int i = get_global_id(0);
      staged[get_local_id(0)] = FACTOR * x[i];
      barrier(CLK_LOCAL_MEM_FENCE);
      if (K != 1 || i > 0) y[i] = staged[get_local_id(0)];
      if (K == 2) y[n] = 0;
      if (K == 3) *(volatile __global int*)(size_t)n = 0;
    #if K == 4
      not OpenCL
    #endif
    }
"""


def opencl_specification(values, **kernel):
    document = specification([knob("K", values)], Language="OpenCL", **{**GRID, **kernel})
    document["KernelSpecification"]["Arguments"].append({"Type": "float", "MemoryType": "Local", "Size": "8 + K"})
    path = save(document, OPENCL, "a folder")
    path.with_name("factor.h").write_text("#define FACTOR 2\n")
    return path


def test_opencl_faults_cost_one_candidate(hone):
    report = hone.json("kernel", opencl_specification("range(7)", LocalSize={"X": "2**20 if K == 5 else 8"}))
    assert report["device"].startswith("opencl: ")
    assert list(by_knob(report).values()) == ["ok", "wrong", "wrong", "crashed", "build_failed", "run_failed", "ok"]
    messages = by_knob(report, "message")
    assert "unwritten" in messages[1] and "outside y" in messages[2] and "kernel.src:11" in messages[4]


@pytest.mark.parametrize(
    "grid",
    [
        {"GlobalSize": {"X": "8", "Y": "1"}, "GlobalSizeType": "CUDA"},
        {"GlobalSize": {"X": f"{N} - 3"}},
        {"GlobalSize": {"X": "99999"}, "ProblemSize": [2 * N], "GridDivX": ["8", "2"]},
        {"GlobalSize": None, "ProblemSize": N},
        {"ProblemSize": [N], "GridDivX": [], "GridDivY": []},
        {"GridDivY": []},
    ],
)
def test_each_way_to_state_a_grid(hone, grid):
    assert by_knob(hone.json("kernel", opencl_specification([0], **grid))) == {0: "ok"}


def in_opencl(knobs, source, **kernel):
    return save(specification(knobs, Language="OpenCL", **{**GRID, **kernel}), source)


def test_a_kernel_has_the_macros_of_kernel_tuner_and_so_has_its_header(hone):
    source = """
        #ifndef kernel_tuner
        #define block_size_x 16
        #endif
        __kernel void twice(int n, __global float* x, __global float* y) {
          const int i = get_group_id(0) * block_size_x + get_local_id(0);
          if (grid_size_x * block_size_x == n && block_size_y == 2 && grid_size_y * grid_size_z * block_size_z == 3)
            y[i] = 2 * x[i];
        }
    """
    grid = {"ProblemSize": [N, 6], "GridDivY": [], "LocalSize": {"X": "block_size_x", "Y": "2"}}
    report = hone.json("kernel", in_opencl([knob("block_size_x", [8, 32])], source, **grid), "--header", "best.h")
    assert [each["status"] for each in report["candidates"]] == ["ok", "ok"]
    assert all(f"#define {each}\n" in Path("best.h").read_text() for each in ["kernel_tuner 1", "grid_size_y 3"])


def test_a_grid_that_kernel_tuner_would_take_from_elsewhere_is_named(hone):
    def warnings(**grid):
        return hone("kernel", in_opencl([knob("block_size_x", [8])], "", ProblemSize=[N], **grid), "--dry-run").stderr

    assert "the grid is GlobalSize" in warnings() and warnings(GridDivX=[]) == ""


def test_a_knob_may_name_the_kernel(hone):
    source = "".join(
        f"__kernel void {name}(int n, __global float* x, __global float* y) {{"
        f"  y[get_global_id(0)] = {factor} * x[get_global_id(0)]; }}\n"
        for name, factor in [("twice", 2), ("thrice", 3)]
    )
    path = in_opencl([knob("K", ["twice", "thrice"], "string")], source, KernelName="K")
    assert by_knob(hone.json("kernel", path)) == {"twice": "ok", "thrice": "wrong"}


def test_opencl_parameters_must_have_the_types_of_the_arguments(hone):
    source = """
        #if K == 2
        typedef uint4 real;
        #else
        typedef float real;
        #endif
        #if K == 3
        #define int float
        #endif
        __kernel void twice(int n, __global const real* x, __global TYPE* y) {
          y[get_global_id(0)] = 2 * ((__global const float*)x)[get_global_id(0)];
        }
    """
    knobs = [knob("K", [2, 0, 1, 3]), knob("TYPE", ["float", "long"], "string")]
    document = specification(knobs, ["(K == 1) == (TYPE == 'long')"], Language="OpenCL", **GRID)
    assert by_knob(hone.json("kernel", save(document, source), "--threads", 1), "message") == {
        0: "",
        1: "KernelSpecification.Arguments[2]: y has the Type float, and the kernel declares it with long",
        2: "KernelSpecification.Arguments[1]: x has the Type float, and the kernel declares it with int",
        3: "KernelSpecification.Arguments[0]: n has the Type int32, and the kernel declares it with float",
    }


def test_a_reference_in_c_checks_a_kernel_in_opencl(hone):
    reference = {"Language": "C", "KernelName": "plain", "KernelFile": "plain.c"}
    path = opencl_specification([0, 1], ReferenceArguments=None, ReferenceKernel=reference)
    path.with_name("plain.c").write_text("void plain(int n, float* x, float* y) { while (n--) y[n] = 2 * x[n]; }")
    assert by_knob(hone.json("kernel", path)) == {0: "ok", 1: "wrong"}


def test_the_device_is_the_flags_or_the_specifications(hone):
    device = hone.json("kernel", opencl_specification([0], Device={"PlatformId": 0, "DeviceId": 0}))["device"]
    assert hone.json("kernel", opencl_specification([0], Device={"Name": device[8:14]}))["device"] == device
    assert "Device: no device is named" in hone.refusal("kernel", opencl_specification([0], Device={"Name": "abacus"}))
    path = opencl_specification([0], Device={"DeviceId": 99})
    assert "Device: there is no OpenCL device number 99" in hone.refusal("kernel", path)
    assert hone.json("kernel", path, "--device", "opencl")["best"]
    assert "needs device=opencl" in hone.refusal("kernel", path, "--device", "cpu")


@pytest.fixture
def stand_ins(hone):
    folder = hone.root / "build/mock_cuda"
    if not (folder / "libmock_cuda.so").exists():
        pytest.skip("CUDA's headers were not found")
    return folder


CUDA = """
    __constant__ float factors[2], offset;
    __global__ void twice(int n, const float* x, float* y, const float* passed) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      #pragma unroll K
      for (int once = 0; once < 1; ++once)
        if (i < n || K == 2) y[i] = (factors[0] + passed[1]) * x[i] + offset - 7;
    #if K == 3
      not CUDA
    #endif
    }
"""


def cuda_specification(includes="", source=CUDA):
    grid = {"GlobalSize": {"X": "3"}, "LocalSize": {"X": "1024 if K == 4 else 24"}, "SharedMemory": 65536}
    document = specification([knob("K", [1, 2, 3, 4])], Language="CUDA", CompilerOptions=["-std=c++11"], **grid)
    document["KernelSpecification"]["Arguments"] += [
        {"Name": "offset", "Type": "float", "MemoryType": "Symbol", "FillValue": 7},
        vector("factors", "ReadOnly", Size=2, FillValue=1, MemType="Constant"),
    ]
    return save(document, includes + source)


def test_cuda_on_the_stand_ins(hone, stand_ins):
    report = hone.json("kernel", cuda_specification(), "--cuda-libraries", stand_ins)
    assert report["device"].startswith("cuda: ")
    assert by_knob(report) == {1: "ok", 2: "wrong", 3: "build_failed", 4: "run_failed"}


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        ("bool n", "parameter 1 of twice has 1 bytes, and its argument has 4"),
        ("float n", "n has the Type int32, and the kernel declares it with float"),
        ("int n, void* m", "takes 5 arguments"),
    ],
)
def test_cuda_parameters_must_fit_the_arguments(hone, stand_ins, first, cause):
    path = cuda_specification(source=CUDA.replace("int n", first))
    assert cause in by_knob(hone.json("kernel", path, "--cuda-libraries", stand_ins, status=1), "message")[1]


@pytest.fixture
def real_nvrtc(stand_ins):
    """Makes `driver` a folder of libraries with the stand-in for the driver alone."""
    try:
        ctypes.CDLL("libnvrtc.so.13")
    except OSError:
        pytest.skip("there is no NVRTC")
    Path("driver").mkdir()
    Path("driver/libcuda.so.1").symlink_to(stand_ins / "libcuda.so.1")


def test_the_real_nvrtc_compiles_what_it_is_given(hone, real_nvrtc):
    path = cuda_specification("#include <cuda_fp16.h>")
    messages = by_knob(hone.json("kernel", path, "--cuda-libraries", "driver", status=1), "message")
    # The stand-in for the driver cannot load a real cubin.
    assert "cuModuleLoadData" in messages[1] and "kernel.src(9): error" in messages[3]


def test_the_real_nvrtc_is_given_templates_unroll_factors_and_headers_as_by_other_tuners(hone, real_nvrtc):
    def messages():
        report = hone.json("kernel", path, "--cuda-libraries", "driver", status=1)
        return [each["message"] for each in report["candidates"] if not each["stored"]]

    source = """
        #if __CUDA_ARCH__ >= 300
        #define HEADER "real.h"
        #include HEADER
        #endif
        #ifdef loop_unroll_factor_i
        #error A pragma needs a constant.
        #endif
        template <class T, int kGroups> __global__ void twice(int n, const real* __restrict__ x, T* y) {
          static_assert(kGroups == grid_size_x && block_size_x == 8 && kernel_tuner, "");
          #pragma unroll loop_unroll_factor_i
          for (int i = 0; i < n; ++i) y[i] = 2 * x[i];
        }
    """
    knobs = [knob("loop_unroll_factor_i", [0, 4]), knob("GROUPS", [N])]
    options = ["--diag-error=20168"]  # That of an unroll factor which is not positive.
    kernel = {"Language": "CUDA", "KernelTypeNames": ["float", "GROUPS"], "CompilerOptions": options, **GRID}
    path = save(specification(knobs, **kernel), source, "kernel")
    Path("kernel/real.h").write_text("typedef float real;")
    assert ["cuModuleLoadData" in each for each in messages()] == [True, True]
    assert messages() == []
    Path("kernel/real.h").write_text("typedef double real;")
    assert ["x has the Type float, and the kernel declares it with double" in each for each in messages()] == [True] * 2
