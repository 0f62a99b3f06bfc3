// One of each thing that CUDA and HIP register, with no need of their headers.
struct dim3 { unsigned x, y, z; };
extern "C" int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
template <class T, int Dimensions> struct __attribute__((device_builtin_surface_type)) surface { int unused; };
template <class T, int Dimensions, int Mode> struct __attribute__((device_builtin_texture_type)) texture { int unused; };

__attribute__((device)) long counter;
__attribute__((constant)) int table[5];
surface<void, 2> canvas;
texture<float, 3, 1> picture;
#ifdef __HIP__
__attribute__((managed, aligned(64))) int shared[3];
#endif

extern "C" __attribute__((global)) void first(long *out) { *out = counter + table[1]; }
extern "C" __attribute__((global)) void second(long *out) { *out = 2; }

int main() { return 0; }
