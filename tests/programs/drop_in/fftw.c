/* The distributed transform of one plane wave is one spike. */
#include "check.h"
#include <complex.h>
#include <fftw3-mpi.h>
#include <math.h>

enum { ROWS = 50, COLUMNS = 36, ROW_WAVES = 41, COLUMN_WAVES = 5 };

int main(void) {
    OK(MPI_Init(NULL, NULL));
    fftw_mpi_init();
    ptrdiff_t rows, first;
    fftw_complex *data = fftw_alloc_complex(fftw_mpi_local_size_2d(ROWS, COLUMNS, MPI_COMM_WORLD, &rows, &first));
    fftw_plan plan = fftw_mpi_plan_dft_2d(ROWS, COLUMNS, data, data, MPI_COMM_WORLD, FFTW_FORWARD, FFTW_MEASURE);
    for (int i = 0; i < rows * COLUMNS; i++) {
        double row = first + i / COLUMNS, column = i % COLUMNS;
        data[i] = cexp(2 * M_PI * I * (row * ROW_WAVES / ROWS + column * COLUMN_WAVES / COLUMNS));
    }
    fftw_execute(plan);
    for (int i = 0; i < rows * COLUMNS; i++) {
        int is_spike = first + i / COLUMNS == ROW_WAVES && i % COLUMNS == COLUMN_WAVES;
        CHECK(cabs(data[i] - is_spike * ROWS * COLUMNS) < 1e-8);
    }
    fftw_destroy_plan(plan);
    OK(MPI_Finalize());
    puts("all right");
}
