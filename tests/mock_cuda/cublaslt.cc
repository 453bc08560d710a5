// cuBLASLt, with a plain algorithm, one that needs a workspace, and one on tensor cores. Where the parts of a split sum
// may be kept in D, a fourth is its first choice for 16-bit results.
#include <cublasLt.h>

#include <cmath>
#include <cstring>
#include <map>

#include "mock.h"

struct cublasLtContext : mock::Counted {};

namespace {

using hone::impl::Type;

enum Algorithm { kPlain, kSplit, kTensorCores, kSplitInD };
constexpr size_t kSplitBytes = 4096;

// Any of the three kinds of descriptor.
struct Object : mock::Counted {
  std::map<int, int64_t> values;
  std::map<int, size_t> sizes;  // Of the attributes that may be set.
  int64_t operator[](int name) const { return values.contains(name) ? values.at(name) : 0; }
};

Object& object(const void* handle) { return *static_cast<Object*>(const_cast<void*>(handle)); }

template <class Handle>
cublasStatus_t create(Handle* out, std::map<int, int64_t> values, std::map<int, size_t> sizes) {
  *out = reinterpret_cast<Handle>(new Object{{}, std::move(values), std::move(sizes)});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(const void* handle, int name, const void* value, size_t size) {
  if (!object(handle).sizes.contains(name) || object(handle).sizes[name] != size) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(object(handle).values[name] = 0), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(const void* handle) { return delete &object(handle), CUBLAS_STATUS_SUCCESS; }

Type type_of(int64_t type) {
  return std::map<int64_t, Type>{{CUDA_R_64F, Type::f64},   {CUDA_R_32F, Type::f32}, {CUDA_R_16F, Type::f16},
                                 {CUDA_R_16BF, Type::bf16}, {CUDA_R_8I, Type::s8},   {CUDA_R_32I, Type::s32}}
      .at(type);
}

// A layout with its data and its operation.
struct Matrix {
  Matrix(cublasLtMatrixLayout_t layout, const void* data, bool is_transposed = false)
      : l(object(layout)),
        array{type_of(l[CUBLASLT_MATRIX_LAYOUT_TYPE]), const_cast<void*>(data)},
        transposed(is_transposed) {}

  int64_t rows() const { return l[transposed ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS]; }
  int64_t columns() const { return l[transposed ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS]; }
  int64_t batch() const { return l[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]; }
  int64_t at(int64_t z, int64_t i, int64_t j) const {
    return z * l[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] +
           (transposed ? j + i * l[CUBLASLT_MATRIX_LAYOUT_LD] : i + j * l[CUBLASLT_MATRIX_LAYOUT_LD]);
  }
  bool is_sound(int64_t alignment) const {
    return array.holds(at(batch() - 1, rows() - 1, columns() - 1) + 1, alignment);
  }

  Object l;
  mock::Array array;
  bool transposed;
};

}  // namespace

size_t cublasLtGetVersion() { return 130000; }
const char* cublasLtGetStatusName(cublasStatus_t /*status*/) { return "a status"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t* lightHandle) {
  return mock::has_context() ? (*lightHandle = new cublasLtContext, CUBLAS_STATUS_SUCCESS)
                             : CUBLAS_STATUS_NOT_INITIALIZED;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) { return delete lightHandle, CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmulDesc, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType) {
  return create(matmulDesc,
                {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, computeType}, {CUBLASLT_MATMUL_DESC_SCALE_TYPE, scaleType}},
                {{CUBLASLT_MATMUL_DESC_TRANSA, 4},
                 {CUBLASLT_MATMUL_DESC_TRANSB, 4},
                 {CUBLASLT_MATMUL_DESC_EPILOGUE, 4},
                 {CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 4},
                 {CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8}});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* matLayout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  if (ld < int64_t(rows) || type == CUDA_R_8U) return CUBLAS_STATUS_INVALID_VALUE;
  return create(matLayout,
                {{CUBLASLT_MATRIX_LAYOUT_TYPE, type},
                 {CUBLASLT_MATRIX_LAYOUT_ROWS, rows},
                 {CUBLASLT_MATRIX_LAYOUT_COLS, cols},
                 {CUBLASLT_MATRIX_LAYOUT_LD, ld},
                 {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1}},
                {{CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 4}, {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 8}});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* pref) {
  return create(pref, {{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 256}},
                {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 8},
                 {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 4},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 4},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 4},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 4},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 4}});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc, cublasLtMatmulDescAttributes_t attr,
                                              const void* buf, size_t sizeInBytes) {
  return set(matmulDesc, attr, buf, sizeInBytes);
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout, cublasLtMatrixLayoutAttribute_t attr,
                                                const void* buf, size_t sizeInBytes) {
  return set(matLayout, attr, buf, sizeInBytes);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr, const void* buf,
                                                    size_t sizeInBytes) {
  return set(pref, attr, buf, sizeInBytes);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) { return destroy(matmulDesc); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) { return destroy(matLayout); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) { return destroy(pref); }

// An algorithm remembers the alignment that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*lightHandle*/, cublasLtMatmulDesc_t operationDesc,
                                              cublasLtMatrixLayout_t /*Adesc*/, cublasLtMatrixLayout_t /*Bdesc*/,
                                              cublasLtMatrixLayout_t /*Cdesc*/, cublasLtMatrixLayout_t Ddesc,
                                              cublasLtMatmulPreference_t preference, int requestedAlgoCount,
                                              cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
                                              int* returnAlgoCount) {
  if (!mock::has_context() || mock::fails(__func__)) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (object(operationDesc).values.contains(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE)) return CUBLAS_STATUS_NOT_SUPPORTED;
  const bool splits_in_d =
      bits(type_of(object(Ddesc)[CUBLASLT_MATRIX_LAYOUT_TYPE])) == 16 &&
      (object(preference)[CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] & CUBLASLT_REDUCTION_SCHEME_INPLACE) != 0;
  *returnAlgoCount = 0;
  for (const Algorithm algorithm : {kSplitInD, kTensorCores, kSplit, kPlain}) {
    if (algorithm == kSplitInD && !splits_in_d) continue;
    const size_t workspace = algorithm == kSplit ? kSplitBytes : 0;
    if (*returnAlgoCount == requestedAlgoCount ||
        int64_t(workspace) > object(preference)[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES])
      continue;
    heuristicResultsArray[(*returnAlgoCount)++] = {
        {{algorithm, uint64_t(object(preference)[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES])}},
        workspace,
        CUBLAS_STATUS_SUCCESS,
        1,
        {}};
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr, void* buf,
                                                    size_t sizeInBytes, size_t* sizeWritten) {
  *sizeWritten = attr == CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID || attr == CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID ? 2 : 4;
  uint64_t value = attr == CUBLASLT_ALGO_CONFIG_ID ? algo->data[0] : 0;
  if (attr == CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME && algo->data[0] == kSplitInD)
    value = CUBLASLT_REDUCTION_SCHEME_INPLACE;
  return sizeInBytes == *sizeWritten ? (std::memcpy(buf, &value, sizeInBytes), CUBLAS_STATUS_SUCCESS)
                                     : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                 cublasLtMatmulAlgoCapAttributes_t attr, void* buf, size_t sizeInBytes,
                                                 size_t* sizeWritten) {
  if (attr != CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS || sizeInBytes != (*sizeWritten = 8))
    return CUBLAS_STATUS_INVALID_VALUE;
  *static_cast<uint64_t*>(buf) =
      algo->data[0] == kTensorCores ? CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA : CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*lightHandle*/, cublasLtMatmulDesc_t computeDesc, const void* alpha,
                              const void* A, cublasLtMatrixLayout_t Adesc, const void* B, cublasLtMatrixLayout_t Bdesc,
                              const void* beta, const void* C, cublasLtMatrixLayout_t Cdesc, void* D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspaceSizeInBytes, cudaStream_t stream) {
  const Object operation = object(computeDesc);
  const Matrix a(Adesc, A, operation[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T),
      b(Bdesc, B, operation[CUBLASLT_MATMUL_DESC_TRANSB] == CUBLAS_OP_T), c(Cdesc, C), d(Ddesc, D);
  const bool has_bias = (operation[CUBLASLT_MATMUL_DESC_EPILOGUE] & CUBLASLT_EPILOGUE_BIAS) != 0,
             relu = (operation[CUBLASLT_MATMUL_DESC_EPILOGUE] & CUBLASLT_EPILOGUE_RELU) != 0;
  const mock::Array bias{d.array.type, std::bit_cast<void*>(operation[CUBLASLT_MATMUL_DESC_BIAS_POINTER])};
  const size_t needed = algo->data[0] == kSplit ? kSplitBytes : 0;
  if (mock::fails(__func__)) return CUBLAS_STATUS_EXECUTION_FAILED;
  if (a.rows() != d.rows() || a.columns() != b.rows() || b.columns() != d.columns() || a.batch() != d.batch() ||
      b.batch() != d.batch() || !a.is_sound(algo->data[1]) || !b.is_sound(1) || !c.is_sound(1) || !d.is_sound(1) ||
      (has_bias && !bias.holds(d.rows(), 1)) || workspaceSizeInBytes < needed ||
      (needed > 0 && !mock::Array{Type::u8, workspace}.holds(needed, 256))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const Type scalar = type_of(operation[CUBLASLT_MATMUL_DESC_SCALE_TYPE]);
  const bool rounds = algo->data[0] == kTensorCores && a.array.type == Type::f32;
  const CUresult result =
      mock::enqueue(stream, [=, times = load_part(scalar, alpha, 0), keep = load_part(scalar, beta, 0)] {
        for (int64_t index = 0; index < d.batch() * d.rows() * d.columns(); ++index) {
          const int64_t i = index % d.rows(), j = index / d.rows() % d.columns(), z = index / d.rows() / d.columns();
          double sum = 0;
          for (int64_t k = 0; k < a.columns(); ++k)
            sum += (rounds ? mock::as_tf32(a.array.get(a.at(z, i, k))) : a.array.get(a.at(z, i, k))) *
                   b.array.get(b.at(z, k, j));
          sum = times * sum + (keep != 0 ? keep * c.array.get(c.at(z, i, j)) : 0) + (has_bias ? bias.get(i) : 0);
          d.array.set(d.at(z, i, j), relu ? std::fmax(sum, 0) : sum);
        }
        return true;
      });
  return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
