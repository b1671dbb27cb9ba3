/* What a status says of a message: whole items with MPI_Get_count, basic elements with MPI_Get_elements.
 * Needs 2 ranks. S(n) is a struct of one int and n chars. */
#include <mpi.h>
#include <stdio.h>

static int rank;

static MPI_Datatype int_and_chars(int chars) {
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, chars}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_CHAR}, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Status pass(int count, MPI_Datatype sent_as, MPI_Datatype received_as) {
    int data[10] = {0};
    MPI_Status status = {0};
    if (rank == 1) MPI_Send(data, count, sent_as, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(data, count, received_as, 1, 0, MPI_COMM_WORLD, &status);
    return status;
}

static void print_number(const char *label, int number) {
    if (number == MPI_UNDEFINED) printf("%s undefined", label);
    else printf("%s %d", label, number);
}

static void ask(const MPI_Status *status, const char *question, MPI_Datatype type) {
    if (rank != 0) return;
    int count, elements;
    MPI_Get_count(status, type, &count);
    MPI_Get_elements(status, type, &elements);
    printf("%s:", question);
    print_number(" count", count);
    print_number(", elements", elements);
    printf("\n");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Datatype s16 = int_and_chars(16), s17 = int_and_chars(17), s36 = int_and_chars(36);

    MPI_Status status = pass(10, MPI_INT, MPI_INT);
    ask(&status, "10 int as int", MPI_INT);
    ask(&status, "10 int as byte", MPI_BYTE);

    status = pass(1, s16, s36);
    ask(&status, "S(16) as int", MPI_INT);
    ask(&status, "S(16) as S(36)", s36);

    status = pass(1, s17, s36);
    ask(&status, "S(17) as int", MPI_INT);
    ask(&status, "S(17) as S(36)", s36);

    MPI_Type_free(&s16);
    MPI_Type_free(&s17);
    MPI_Type_free(&s36);
    MPI_Finalize();
}
