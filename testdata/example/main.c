#include <omp.h>
#include <stdio.h>

#include "vec.h"

enum { N = 1000 };

int main(void) {
  static double x[N], y[N];
  for (int i = 0; i < N; i++) {
    x[i] = 1;
    y[i] = i;
  }
  vec_axpy(N, 2, x, y);
  double dot = vec_dot(N, x, y);

  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();

  printf("dot = %.0f, computed on the %s\n", dot, on_host ? "host" : "device");
  return on_host || dot != N * (N + 3) / 2;
}
