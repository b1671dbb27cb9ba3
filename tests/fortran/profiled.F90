! Makes a known number of calls, for profiler.c, in the style that -DMPIF, -DMODULE or -DF08 selects. Runs on 3 ranks.
program profiled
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
  integer :: e, rank, i, sum, which, n, got(3)
  logical :: flag
  character(len=12) :: value
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_File) :: file
  HANDLE(MPI_Info) :: info
  HANDLE(MPI_Comm) :: ring

  call MPI_Init(e)
  call PMPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  do i = 1, 5
    sum = rank
    call MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    if (sum /= 3) error stop 'MPI_Allreduce'
  end do

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(got, 1, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, requests(2), e)
  call MPI_Send(sum, 1, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, e)
  call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, e)
  if (which /= 2 .or. requests(2) /= MPI_REQUEST_NULL) error stop 'MPI_Waitany'

  call MPI_Cart_create(MPI_COMM_WORLD, 1, [3], [.true.], .false., ring, e)
  call MPI_Neighbor_alltoallw([rank, rank], [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER], &
                              got, [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER], ring, e)
  if (any(got(:2) /= modulo([rank - 1, rank + 1], 3))) error stop 'MPI_Neighbor_alltoallw'

  call MPI_Info_create(info, e)
  call MPI_Info_set(info, 'colour', 'purple', e)
#ifdef HAS_MPI_4
  n = 4
  call MPI_Info_get_string(info, 'colour', n, value, flag, e)
  if (n /= 6 .or. value /= 'purp') error stop 'MPI_Info_get_string'
#endif
  value = 'kept'
  call MPI_Info_get(info, 'absent', 12, value, flag, e)
  if (flag .or. value /= 'kept') error stop 'MPI_Info_get'

  call MPI_File_open(MPI_COMM_WORLD, 'profiled  ', MPI_MODE_CREATE + MPI_MODE_RDWR, info, file, e)
  call MPI_File_close(file, e)
  call MPI_Finalize(e)
end program
