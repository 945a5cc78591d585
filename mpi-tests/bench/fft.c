// A 3-D complex transform by FFTW's MPI library, forward and back, for `cargo xtask compare`.
//
// usage: fft MILLISECONDS fft:BYTES...
// The array is the largest cube that fits in so many bytes. Prints as patterns.c does.
#include <complex.h>
#include <fftw3-mpi.h>

#include "timing.h"

static fftw_complex *field, *spectrum;
static fftw_plan forward, backward;
// The elements of the whole array, and this rank's share of them.
static ptrdiff_t total, first_own, own;

// Any two elements differ, so one that ends up in the wrong place shows.
static fftw_complex initial(ptrdiff_t i) { return (i % 4099 + I * (i / 4099)) / 4099; }

static void take(long first, long count) {
    const double scale = 1.0 / total;
    for (long step = 0; step < count; step++) {
        fftw_execute(forward), fftw_execute(backward);
        for (ptrdiff_t i = 0; i < own; i++) field[i] *= scale;
    }
}

static double measure(const char *name, double allowed) {
    ptrdiff_t n = 2, planes, first_plane;
    while ((n + 1) * (n + 1) * (n + 1) * sizeof *field <= (size_t)bytes) n++;
    ptrdiff_t room = 1 + fftw_mpi_local_size_3d(n, n, n, WORLD, &planes, &first_plane);
    total = n * n * n, first_own = first_plane * n * n, own = planes * n * n;
    field = fftw_alloc_complex(room), spectrum = fftw_alloc_complex(room);
    if (!field || !spectrum) fail("out of memory", name);
    // Plans that were chosen by timing would differ from one MPI to the next.
    unsigned flags = FFTW_ESTIMATE | FFTW_DESTROY_INPUT;
    forward = fftw_mpi_plan_dft_3d(n, n, n, field, spectrum, WORLD, FFTW_FORWARD, flags);
    backward = fftw_mpi_plan_dft_3d(n, n, n, spectrum, field, WORLD, FFTW_BACKWARD, flags);
    if (!forward || !backward) fail("FFTW has no plan", name);
    for (ptrdiff_t i = 0; i < own; i++) field[i] = initial(first_own + i);
    double seconds = seconds_per_step(take, allowed);
    for (ptrdiff_t i = 0; i < own; i++)
        if (!(cabs(field[i] - initial(first_own + i)) < 1e-8)) fail("the array did not come back", name);
    fftw_destroy_plan(forward), fftw_destroy_plan(backward);
    fftw_free(field), fftw_free(spectrum);
    return seconds;
}

int main(int argc, char **argv) {
    begin_job(&argc, &argv, MPI_THREAD_SINGLE);
    fftw_mpi_init();
    print_figures(argc, argv, measure);
    fftw_mpi_cleanup();
    MPI_Finalize();
    return 0;
}
