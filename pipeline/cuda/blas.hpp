// The one product of matrices that is left to cuBLAS. The library is large, and most chains do not
// need it, so it is loaded only when this is made.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "pipeline/base/basics.hpp"

namespace spectrad {

class Blas {
 public:
  explicit Blas(cudaStream_t stream);  // Throws Refusal if cuBLAS is not installed.
  ~Blas();

  // `count` pairs of matrices in half precision, end to end, each of `rows` rows that lie `pitch`
  // numbers apart. Each square of `products` gets the dot products of their rows' first `terms`.
  struct RowProducts {
    const void* left;
    const void* right;
    float* products;
    int rows;
    int terms;
    int pitch;
    int count;
  };

  void multiply(const RowProducts& call) const;

 private:
  struct Library;

  std::unique_ptr<Library> library_;
};

}  // namespace spectrad
