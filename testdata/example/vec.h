// A small library whose functions run on the offload device.
#pragma once

// y += a * x
void vec_axpy(int n, double a, const double *x, double *y);

double vec_dot(int n, const double *x, const double *y);

// Needs the FFT library, which a program that does not call it need not have.
void vec_spectrum(int n, double *x);
