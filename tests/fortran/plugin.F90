! A library that uses each sentinel, in the style that -DMPIF, -DMODULE or -DF08 selects. Runs on 3 ranks.
subroutine play() bind(C)
#ifdef F08
#define HANDLE(kind) type(kind)
  use mpi_f08
#else
#define HANDLE(kind) integer
#endif
#ifdef MODULE
  use mpi
#endif
  implicit none
#ifdef MPIF
  include 'mpif.h'
#endif
  integer :: e, rank, ins, outs, i
  integer, volatile :: number
  integer(MPI_ADDRESS_KIND) :: address(1)
  logical :: weighted
  HANDLE(MPI_Datatype) :: absolute
  HANDLE(MPI_Comm) :: graph
  HANDLE(MPI_Request) :: requests(64)

  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  number = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  if (number /= 6) error stop 'MPI_IN_PLACE'

  number = rank
  call MPI_Get_address(number, address(1), e)
  call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 2, MPI_COMM_WORLD, e)
  call MPI_Type_free(absolute, e)
  if (number /= 2) error stop 'MPI_BOTTOM'

  call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
                                      MPI_INFO_NULL, .false., graph, e)
  call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, e)
  call MPI_Comm_free(graph, e)
  if (weighted) error stop 'MPI_UNWEIGHTED'

  do i = 1, size(requests)
    call MPI_Irecv(number, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(i), e)
  end do
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
  call MPI_Waitall(size(requests), requests, MPI_STATUSES_IGNORE, e)
#ifdef F08
  if (MPI_STATUS_IGNORE%MPI_TAG /= 0 .or. MPI_STATUSES_IGNORE(1)%MPI_TAG /= 0) error stop 'MPI_STATUS_IGNORE'
#else
  if (MPI_STATUS_IGNORE(MPI_TAG) /= 0 .or. MPI_STATUSES_IGNORE(MPI_TAG, 1) /= 0) error stop 'MPI_STATUS_IGNORE'
#endif
end subroutine
