! What MPI 4.0 added to mpi_f08, and array sections where the module says that it supports them.
program large_counts
  use mpi_f08
  implicit none
  integer :: rank, i, size
  integer, asynchronous :: grid(4, 4), row(4)
  integer(MPI_COUNT_KIND) :: bytes
  type(MPI_Datatype) :: large
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Session) :: session, open_session
  type(MPI_Info) :: info
  character(len=6) :: value
  logical :: flag

  call MPI_Init()
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank)
  call MPI_Type_contiguous(2_MPI_COUNT_KIND**31, MPI_INTEGER, large)
  call MPI_Type_size(large, bytes)
  call MPI_Type_size(large, size)
  if (bytes /= 2_8**33 .or. size /= MPI_UNDEFINED) error stop 1

  grid = reshape([(i, i=1, 16)], [4, 4])
  call MPI_Sendrecv(grid(2, :), 4_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, row, 4_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, &
                    MPI_COMM_SELF, status)
  call MPI_Get_count(status, MPI_INTEGER, bytes)
  if (bytes /= 4 .or. any(row /= [2, 6, 10, 14])) error stop 2

  if (MPI_SUBARRAYS_SUPPORTED) then
    call MPI_Irecv(grid(1, 4:1:-1), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Isend(grid(3:4, 1::2), 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(grid(1, :) /= [1, 11, 4, 3])) error stop 3
  end if

  call MPI_Info_create(info)
  call MPI_Info_set(info, 'key', 'abcd')
  size = 3
  call MPI_Info_get_string(info, 'key', size, value, flag)
  if (size /= 4 .or. value(:3) /= 'abc') error stop 4
  call MPI_Session_init(info, MPI_ERRORS_RETURN, session)
  open_session = session
  call MPI_Session_finalize(session)
  if (session == open_session) error stop 5
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'all is well'
end program
