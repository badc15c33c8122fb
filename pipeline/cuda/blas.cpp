#include "pipeline/cuda/blas.hpp"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <fmt/core.h>

namespace spectrad {
namespace {

template <class Function>
Function* from_cublas(const char* name) {
  static void* const library =
      ::dlopen(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_NOW);
  void* function = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw Refusal(fmt::format("needs cuBLAS {} for cross: all; install it, or give engine: cufft",
                              CUBLAS_VER_MAJOR));
  }
  return reinterpret_cast<Function*>(function);
}

void check_blas(cublasStatus_t status, const char* attempt) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(
      fmt::format("cannot {}: {}", attempt,
                  from_cublas<decltype(cublasGetStatusString)>("cublasGetStatusString")(status)));
}

// The header has an overload for an older type of the last but one argument.
using BatchedProduct = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                      int, int, const void*, const void*, cudaDataType, int,
                                      long long, const void*, cudaDataType, int, long long,
                                      const void*, void*, cudaDataType, int, long long, int,
                                      cublasComputeType_t, cublasGemmAlgo_t);

}  // namespace

struct Blas::Library {
  BatchedProduct* multiply = from_cublas<BatchedProduct>("cublasGemmStridedBatchedEx");
  decltype(cublasDestroy_v2)* destroy = from_cublas<decltype(cublasDestroy_v2)>("cublasDestroy_v2");
  cublasHandle_t handle = nullptr;
};

Blas::Blas(cudaStream_t stream) : library_(std::make_unique<Library>()) {
  check_blas(from_cublas<decltype(cublasCreate_v2)>("cublasCreate_v2")(&library_->handle),
             "start cuBLAS");
  check_blas(
      from_cublas<decltype(cublasSetStream_v2)>("cublasSetStream_v2")(library_->handle, stream),
      "give cuBLAS its stream");
}

Blas::~Blas() {
  library_->destroy(library_->handle);
}

void Blas::multiply(const RowProducts& call) const {
  const float one = 1;
  const float zero = 0;
  const Count matrix = Count{call.rows} * call.pitch;
  check_blas(library_->multiply(library_->handle, CUBLAS_OP_T, CUBLAS_OP_N, call.rows, call.rows,
                                call.terms, &one, call.left, CUDA_R_16F, call.pitch, matrix,
                                call.right, CUDA_R_16F, call.pitch, matrix, &zero, call.products,
                                CUDA_R_32F, call.rows, Count{call.rows} * call.rows, call.count,
                                CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
             "multiply matrices");
}

}  // namespace spectrad
