/* An all-to-all of tensor rows, which deep-learning frameworks call all_to_all_single. Needs 2 or more ranks. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

enum { COLUMNS = 3, MAX_RANKS = 64 };

typedef struct {
    int rows;
    float values[MAX_RANKS * COLUMNS];
} Tensor;

/* Which values go to, or come from, each rank. */
typedef struct {
    int counts[MAX_RANKS], starts[MAX_RANKS];
} Layout;

/* MPI reads the layouts until the request completes, so they live beside it. */
typedef struct {
    MPI_Request request;
    Layout input, output;
} Exchange;

static bool lay_out(Layout *layout, const Tensor *tensor, const int *split, int ranks) {
    int start = 0;
    for (int rank = 0; rank < ranks; rank++) {
        layout->starts[rank] = start;
        layout->counts[rank] = COLUMNS * (split ? split[rank] : tensor->rows / ranks);
        start += layout->counts[rank];
    }
    return start == COLUMNS * tensor->rows;
}

/* Starts an exchange; wait for its request. A split gives the rows for each rank, and NULL shares them evenly.
 * Fails if that does not add up to the tensor's rows. */
static bool all_to_all_single(Tensor *output, const Tensor *input, const int *output_split, const int *input_split,
                              MPI_Comm group, Exchange *exchange) {
    int ranks;
    MPI_Comm_size(group, &ranks);
    Layout *from = &exchange->input, *to = &exchange->output;
    if (!lay_out(from, input, input_split, ranks) || !lay_out(to, output, output_split, ranks)) return false;
    MPI_Ialltoallv(input->values, from->counts, from->starts, MPI_FLOAT, output->values, to->counts, to->starts,
                   MPI_FLOAT, group, &exchange->request);
    return true;
}

/* Exchanges rows that count up from `first`, and prints what each rank of the group ends with. */
static void show(const char *title, MPI_Comm group, int rows, int first, const int *split) {
    int rank, ranks;
    MPI_Comm_rank(group, &rank);
    MPI_Comm_size(group, &ranks);
    if (rank == 0) printf("%s\n", title);

    Tensor input = {.rows = rows}, output = {.rows = rows}, all[ranks];
    for (int i = 0; i < rows * COLUMNS; i++) input.values[i] = first + i;
    Exchange exchange;
    if (!all_to_all_single(&output, &input, split, split, group, &exchange)) {
        if (rank == 0) printf("  error: %d ranks cannot share %d rows that way\n", ranks, rows);
        return;
    }
    MPI_Wait(&exchange.request, MPI_STATUS_IGNORE);

    MPI_Gather(&output, sizeof output, MPI_BYTE, all, sizeof output, MPI_BYTE, 0, group);
    for (int peer = 0; rank == 0 && peer < ranks; peer++) {
        printf("  rank %d:", peer);
        for (int i = 0; i < all[peer].rows * COLUMNS; i++)
            printf("%s %g", i > 0 && i % COLUMNS == 0 ? "," : "", all[peer].values[i]);
        printf("\n");
    }
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 2 || ranks >= MAX_RANKS) {
        fprintf(stderr, "this example needs 2 to %d ranks\n", MAX_RANKS - 1);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
    if (rank == 0) show("uneven, between ranks 0 and 1", pair, 3, 0, (int[]){2, 1});
    if (rank == 1) show("uneven, between ranks 0 and 1", pair, 2, 9, (int[]){1, 1});
    if (rank < 2) MPI_Comm_free(&pair);

    show("even, one row for each rank", MPI_COMM_WORLD, ranks, rank * ranks * COLUMNS, NULL);
    show("even, with a row too many", MPI_COMM_WORLD, ranks + 1, 0, NULL);
    MPI_Finalize();
}
