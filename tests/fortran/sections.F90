! Array sections with gaps and negative strides, in each kind of call of mpi_f08. Runs on 3 ranks.
! -DCOMPONENTS adds those such as p(:)%x, which gfortran copies for MPICH's module.
#define CHECK(condition) call require(condition, __LINE__)
program sections
  use mpi_f08
  implicit none
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer :: rank, left, right
  ! Each test starts with its rank's pattern in `a`, and -1 all over `b` and `want`.
  integer, asynchronous :: a(5, 6, 4), b(5, 6, 4)
  integer :: want(5, 6, 4)
  type(MPI_Request) :: requests(2)

  call MPI_Init()
  call MPI_Comm_rank(world, rank)
  left = modulo(rank - 1, 3)
  right = modulo(rank + 1, 3)
  CHECK(MPI_SUBARRAYS_SUPPORTED)
  call every_count
  call datatypes_across_gaps
  call persistent_messages
  call partitions
  call collectives
  call persistent_collective
  call one_sided
  call files
  call packing
  call components
  call errors
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'all is well'
contains
  subroutine require(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print *, 'line', line, 'fails'
    error stop
  end subroutine

  function pattern(owner)
    integer :: owner, pattern(5, 6, 4), i
    pattern = reshape([(1000 * owner + i, i=1, 120)], shape(pattern))
  end function

  subroutine reset
    a = pattern(rank)
    b = -1
    want = -1
  end subroutine

  ! A message may end anywhere in a section.
  subroutine every_count
    integer :: n, got, theirs(5, 6, 4), flat(24)
    type(MPI_Status) :: statuses(2)
    theirs = pattern(left)
    do n = 0, 24
      call reset
      call MPI_Irecv(b(2:4, 6:1:-5, :), n, MPI_INTEGER, left, 0, world, requests(1))
      call MPI_Isend(a(5:1:-4, 1:6:2, 4:1:-1), int(n, MPI_COUNT_KIND), MPI_INTEGER, right, 0, world, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call MPI_Get_count(statuses(1), MPI_INTEGER, got)
      flat = reshape(theirs(5:1:-4, 1:6:2, 4:1:-1), [24])
      flat(n + 1:) = -1
      want(2:4, 6:1:-5, :) = reshape(flat, [3, 2, 4])
      CHECK(got == n .and. all(b == want))
    end do
  end subroutine

  ! A datatype applies to the elements as if they were packed.
  subroutine datatypes_across_gaps
    type(MPI_Datatype) :: pairs
    integer :: theirs(5, 6, 4)
    real, asynchronous :: x(8), y(8)
    call reset
    theirs = pattern(left)
    call MPI_Type_vector(2, 2, 3, MPI_INTEGER, pairs)
    call MPI_Type_commit(pairs)
    call MPI_Irecv(b(3, 6:1:-1, 2), 1, pairs, left, 0, world, requests(1))
    call MPI_Issend(a(1, :, 1), 2, MPI_2INTEGER, right, 0, world, requests(2))
    call MPI_Type_free(pairs)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    want(3, [6, 5, 3, 2], 2) = theirs(1, :4, 1)
    CHECK(all(b == want))

    x = [1, 2, 3, 4, 5, 6, 7, 8]
    y = 0
    call MPI_Isendrecv(x(::2), 2, MPI_COMPLEX, right, 0, y(8:1:-2), 2, MPI_COMPLEX, left, 0, world, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    CHECK(all(nint(y) == [0, 7, 0, 5, 0, 3, 0, 1]))

    call reset
    call MPI_Sendrecv_replace(a(2, :, 3), 24, MPI_BYTE, right, 0, left, 0, world, MPI_STATUS_IGNORE)
    want = pattern(rank)
    want(2, :, 3) = theirs(2, :, 3)
    CHECK(all(a == want))
  end subroutine

  subroutine persistent_messages
    integer :: round
    call reset
    call MPI_Recv_init(b(2, :, 1), 6, MPI_INTEGER, left, 0, world, requests(1))
    call MPI_Send_init(a(4, 6:1:-1, 2), 6, MPI_INTEGER, right, 0, world, requests(2))
    do round = 1, 3
      a(4, :, 2) = round * [1, 2, 3, 4, 5, 6] + rank
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      want(2, :, 1) = round * [6, 5, 4, 3, 2, 1] + left
      CHECK(all(b == want))
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  ! The partitions do not end where the columns do, and are filled after the start.
  subroutine partitions
    integer :: i
    call reset
    call MPI_Precv_init(b(5:1:-2, 1:4, 1), 3, 4_MPI_COUNT_KIND, MPI_INTEGER, left, 0, world, MPI_INFO_NULL, requests(1))
    call MPI_Psend_init(a(1:3, 2:5, 2), 6, 2_MPI_COUNT_KIND, MPI_INTEGER, right, 0, world, MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    a(1:3, 2:5, 2) = reshape([(i + rank, i=1, 12)], [3, 4])
    call MPI_Pready_range(0, 5, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    want(5:1:-2, 1:4, 1) = reshape([(i + left, i=1, 12)], [3, 4])
    CHECK(all(b == want))
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  subroutine collectives
    integer :: sums(5, 6, 4), own(5, 6, 4), i
    integer, asynchronous :: ones(3), places(3), offsets(3)
    type(MPI_Datatype), asynchronous :: types(3)
    sums = pattern(0) + pattern(1) + pattern(2)
    call reset
    call MPI_Iallreduce(a(1, 6:1:-1, :), b(5, :, :), 24, MPI_INTEGER, MPI_SUM, world, requests(1))
    call MPI_Ibcast(a(2:3, ::2, 1), 6, MPI_INTEGER, 2, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    want(5, :, :) = sums(1, 6:1:-1, :)
    own = pattern(2)
    CHECK(all(b == want) .and. all(a(2:3, ::2, 1) == own(2:3, ::2, 1)))

    ! The program may use the elements that a call does not.
    call reset
    call MPI_Iallgather(a(1, 1::5, 1), 1, MPI_INTEGER, b(1, 6:1:-1, 1), 1, MPI_INTEGER, world, requests(1))
    b(1, 1, 1) = 77
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    want(1, :, 1) = [77, -1, -1, 2001, 1001, 1]
    CHECK(all(b == want))

    call reset
    ones = 1
    places = [4, 2, 0]
    offsets = 4 * places
    types = MPI_INTEGER
    call MPI_Ialltoallv(a(1, :, 1), ones, places, MPI_INTEGER, b(2, :, 1), ones, places, MPI_INTEGER, world, requests(1))
    call MPI_Ialltoallw(a(1, :, 1), ones, offsets, types, b(3, :, 1), ones, offsets, types, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    want(2, places + 1, 1) = [(1000 * i + 1 + 5 * places(rank + 1), i=0, 2)]
    want(3, :, 1) = want(2, :, 1)
    CHECK(all(b == want))

    call reset
    call MPI_Allreduce(MPI_IN_PLACE, a(::2, 2, :), 12, MPI_INTEGER, MPI_SUM, world)
    call MPI_Reduce_local(a(1, 2, :), b(1, 1, 4:1:-1), 4, MPI_INTEGER, MPI_MAX)
    own = pattern(rank)
    own(::2, 2, :) = sums(::2, 2, :)
    want(1, 1, 4:1:-1) = sums(1, 2, :)
    CHECK(all(a == own) .and. all(b == want))
  end subroutine

  subroutine persistent_collective
    integer :: round
    logical :: is_done
    call reset
    call MPI_Scan_init(a(1, :, 1), b(2, 6:1:-1, 3), 6, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(1))
    do round = 1, 3
      a(1, :, 1) = round * [1, 2, 3, 4, 5, 6]
      b = -1
      call MPI_Start(requests(1))
      is_done = .false.
      do while (.not. is_done)
        call MPI_Test(requests(1), is_done, MPI_STATUS_IGNORE)
      end do
      want(2, :, 3) = (rank + 1) * round * [6, 5, 4, 3, 2, 1]
      CHECK(all(b == want))
    end do
    call MPI_Request_free(requests(1))
  end subroutine

  subroutine one_sided
    integer, asynchronous :: cells(6)
    integer :: own(5, 6, 4)
    integer(MPI_ADDRESS_KIND), parameter :: start = 0
    type(MPI_Win) :: win
    call reset
    own = pattern(rank)
    call MPI_Win_create(cells, 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(a(1, 6:1:-1, 1), 6, MPI_INTEGER, right, start, 6, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Accumulate(a(2:3, 1:3, 2), 6, MPI_INTEGER, right, start, 6, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(4, :, 4), 6, MPI_INTEGER, right, start, 6, MPI_INTEGER, win)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
    want(4, :, 4) = own(1, 6:1:-1, 1) + reshape(own(2:3, 1:3, 2), [6])
    CHECK(all(b == want))

    call MPI_Win_lock_all(0, win)
    call MPI_Rget_accumulate(a(5, :, 1), 6, MPI_INTEGER, b(1, 6:1:-1, 1), 6, MPI_INTEGER, right, start, 6, &
                             MPI_INTEGER, MPI_REPLACE, win, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_Fetch_and_op(a(1, :, 1), b(2, 3::2, 2), MPI_INTEGER, right, start, MPI_NO_OP, win)
    call MPI_Win_unlock_all(win)
    want(1, 6:1:-1, 1) = want(4, :, 4)
    want(2, 3, 2) = own(5, 1, 1)
    CHECK(all(b == want))
    call MPI_Win_free(win)
  end subroutine

  subroutine files
    type(MPI_File) :: file
    integer :: own(5, 6, 4)
    integer(MPI_OFFSET_KIND) :: offset
    call reset
    own = pattern(rank)
    offset = 48 * rank
    call MPI_File_open(world, 'sections', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_iwrite_at_all(file, offset, a(5:1:-4, :, 2), 12, MPI_INTEGER, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_File_iread_at(file, offset, b(1, ::2, :), 12, MPI_INTEGER, requests(1))
    call MPI_File_read_at_all_begin(file, offset, b(3:4, 6:1:-1, 1), 12, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, b(3:4, 6:1:-1, 1), MPI_STATUS_IGNORE)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    want(1, ::2, :) = reshape(own(5:1:-4, :, 2), [3, 4])
    want(3:4, 6:1:-1, 1) = own(5:1:-4, :, 2)
    CHECK(all(b == want))
  end subroutine

  subroutine packing
    integer :: position, space(12)
    integer(MPI_ADDRESS_KIND) :: at, first
    call reset
    position = 0
    call MPI_Pack(a(1, :, 1), 6, MPI_INTEGER, space(::2), 24, position, world)
    position = 0
    call MPI_Unpack(space(::2), 24, position, b(1, 6:1:-1, 1), 6, MPI_INTEGER, world)
    at = 0
    call MPI_Pack_external('external32', a(2, :, 1), 6, MPI_INTEGER, space(12:1:-2), 24_MPI_ADDRESS_KIND, at)
    at = 0
    call MPI_Unpack_external('external32', space(12:1:-2), 24_MPI_ADDRESS_KIND, at, b(2, :, 1), 6, MPI_INTEGER)
    want(1, 6:1:-1, 1) = a(1, :, 1)
    want(2, :, 1) = a(2, :, 1)
    call MPI_Get_address(a(2, 6:1:-1, 1), at)
    call MPI_Get_address(a(2, 6, 1), first)
    CHECK(all(b == want) .and. at == first)
  end subroutine

  subroutine components
#ifdef COMPONENTS
    type particle
      integer :: id
      double precision :: x
    end type
    type(particle), asynchronous :: p(4)
    complex, asynchronous :: z(4)
    character(len=3), asynchronous :: words(4)
    p = particle(rank, -1)
    z = (1, 2)
    call MPI_Irecv(p%x, 4, MPI_DOUBLE_PRECISION, left, 0, world, requests(1))
    call MPI_Iallreduce(MPI_IN_PLACE, z%im, 4, MPI_REAL, MPI_SUM, world, requests(2))
    call MPI_Send([1d0, 2d0, 3d0, 4d0], 4, MPI_DOUBLE_PRECISION, right, 0, world)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(p%id == rank) .and. all(nint(p%x) == [1, 2, 3, 4]) .and. all(abs(z - (1, 6)) < 0.1))
    words = '...'
    call MPI_Irecv(words(4:1:-2), 5, MPI_CHARACTER, left, 0, world, requests(1))
    call MPI_Send('hello', 5, MPI_CHARACTER, right, 0, world)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    CHECK(all(words == ['...', 'lo.', '...', 'hel']))
#endif
  end subroutine

  subroutine errors
    type(MPI_Comm) :: comm
    type(MPI_Win) :: win
    integer :: code
    call MPI_Comm_dup(world, comm)
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call MPI_Irecv(b(1, :, 1), 7, MPI_INTEGER, left, 0, comm, requests(1), code)
    CHECK(code == MPI_ERR_BUFFER)
    call MPI_Win_create(b(1, :, 1), 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, comm, win, code)
    CHECK(code == MPI_ERR_BUFFER)
    call MPI_Irecv(b(1, :, 1), -1, MPI_INTEGER, left, 0, comm, requests(1), code)
    CHECK(code == MPI_ERR_COUNT)
    call MPI_Iallreduce(a(1, :, 1), b(1, :, 1), 6, MPI_INTEGER, MPI_OP_NULL, comm, requests(1), code)
    CHECK(code == MPI_ERR_OP)
    call MPI_Comm_free(comm)
  end subroutine
end program
