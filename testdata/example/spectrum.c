// The example never calls this member, so its need for fft_forward must not
// matter. LLVM's own link step takes every member's device code, and fails here.
#include "vec.h"

void fft_forward(int n, double *x);
#pragma omp declare target(fft_forward)

void vec_spectrum(int n, double *x) {
#pragma omp target map(tofrom : x[0 : n])
  fft_forward(n, x);
}
