// As much of CUDA as the kernels use, for a host compiler. grid.cpp runs them.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <tuple>

#define __global__
#define __device__
#define __forceinline__ inline
#define rsqrtf(x) (1 / sqrtf(x))
#define __shared__ static  // one block runs at a time

using std::min;

struct dim3 {
  dim3(unsigned size = 1) : x(size) {}
  unsigned x;
};

inline dim3 threadIdx, blockIdx;

using cudaStream_t = struct CUstream*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorInvalidDevice };

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

cudaError_t cudaSetDevice(int device);
const char* cudaGetErrorString(cudaError_t status);
void __syncthreads();
void __syncwarp();

namespace shim {
cudaError_t run(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
unsigned long long exchange(unsigned mask, unsigned long long bits, unsigned source_lane);
}  // namespace shim

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const std::tuple<Parameters...> parameters(arguments...);
  return shim::run(*config, [&] { std::apply(kernel, parameters); });
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source_lane) {
  unsigned long long bits = 0;
  static_assert(sizeof value <= sizeof bits);
  std::memcpy(&bits, &value, sizeof value);
  bits = shim::exchange(mask, bits, source_lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, (threadIdx.x % 32) ^ distance);
}

inline float __fdividef(float a, float b) { return a / b; }
inline void sincospif(float x, float* s, float* c) { *s = sin(M_PI * x), *c = cos(M_PI * x); }
