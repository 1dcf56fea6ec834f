/* C code that is handed fastsmooth's two fits as function pointers. from_c.py builds and runs it. */

#include <math.h>
#include <stdint.h>
#include <stdio.h>

typedef int64_t spline_fn(int64_t n, const double *x, const double *y, const double *weights,
                          double lam, double *fitted, double *df);
typedef int64_t loess_fn(int64_t n, const double *x, const double *y, const double *weights,
                         double span, int64_t degree, int64_t robust, double *fitted, double *df);

enum { OK = 1, ROWS = 101 };

/* Smooths a jagged wave both ways, and returns the first status that is not OK. */
int64_t demonstrate(spline_fn *spline, loess_fn *loess) {
    double x[ROWS], y[ROWS], fitted[ROWS], df;
    for (int i = 0; i < ROWS; i++) {
        x[i] = i;
        y[i] = sin(i / 10.0) + 0.3 * (i % 3 - 1);
    }

    int64_t status = spline(ROWS, x, y, NULL, 100.0, fitted, &df);
    if (status != OK) return status;
    printf("spline: df %.12f, middle value %.12f\n", df, fitted[ROWS / 2]);

    status = loess(ROWS, x, y, NULL, 0.3, 2, 0, fitted, &df);
    if (status != OK) return status;
    printf("loess: df %.12f, middle value %.12f\n", df, fitted[ROWS / 2]);
    fflush(stdout);
    return OK;
}
