// What clang needs of HIP's headers, and kernels long enough for a batch each.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

#define TIMES4(s) s s s s
#define TIMES64(s) TIMES4(TIMES4(TIMES4(s)))
#define TIMES320(s) TIMES64(s s s s s)
#define KERNEL_WITH(attributes, name, ...) \
  extern "C" __global__ attributes void name(float *p, int n) { \
    TIMES320(__builtin_amdgcn_s_sleep(1);) \
    int i = __builtin_amdgcn_workitem_id_x(); \
    __VA_ARGS__; \
  }
#define KERNEL(name, ...) KERNEL_WITH(, name, __VA_ARGS__)
// LONG makes a function too long to be inlined, unless there is only one call.
#define LONG(x) TIMES320(x = x * x + 3; x = x * x - 5;)
