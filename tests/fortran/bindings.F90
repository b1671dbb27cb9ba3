! What is particular to Fortran, in the style that -DMPIF, -DMODULE or -DF08 selects. Runs on 3 ranks.
#ifdef F08
#define USE_MPI use mpi_f08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define FIELD_AT(statuses, i, field) statuses(i)%field
#else
#define USE_MPI use mpi
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define FIELD_AT(statuses, i, field) statuses(field, i)
#endif
#define CHECK(condition) call require(condition, __LINE__)

module checks
  use, intrinsic :: iso_c_binding
#ifndef MPIF
  USE_MPI
#endif
  implicit none
#ifdef MPIF
  include 'mpif.h'
#endif
  integer :: e = 0, rank, ranks
  integer :: deleted = 0, handled = 0, freed = 0
contains
  subroutine require(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds .and. e == MPI_SUCCESS) return
    print *, 'line', line, 'fails, with ierror', e
    error stop
  end subroutine
end module

module callbacks
  use checks
  implicit none
contains
#ifdef F08
  subroutine append_digits(in_address, inout_address, n, datatype)
    type(c_ptr), value :: in_address, inout_address
    integer, pointer :: left(:), right(:)
#else
  subroutine append_digits(left, right, n, datatype)
    integer :: left(*), right(*)
#endif
    integer :: n
    HANDLE(MPI_Datatype) :: datatype
#ifdef F08
    call c_f_pointer(in_address, left, [n])
    call c_f_pointer(inout_address, right, [n])
#endif
    CHECK(datatype == MPI_INTEGER)
    right(:n) = left(:n) * 10**len_trim(adjustl(text(right(1)))) + right(:n)
  end subroutine

  character(len=12) function text(number)
    integer :: number
    write (text, '(i0)') number
  end function

  subroutine copy_plus_extra(comm, key, extra, old, new, flag, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: extra, old, new
    logical :: flag
    CHECK(comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID)
    new = old + extra
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, key, value, extra, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value, extra
    CHECK(comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID .and. value >= 2_8**40 .and. extra == 5)
    deleted = deleted + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine remember_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_WORLD) handled = code
  end subroutine

  subroutine query(extra, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    STATUS(status)
    integer :: ierror
    FIELD(status, MPI_TAG) = int(extra)
    call MPI_Status_set_elements(status, MPI_INTEGER, 7, ierror)
  end subroutine

  subroutine release(extra, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: ierror
    freed = int(extra)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_down(extra, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: ierror
    extra = extra - 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_down_on_deletion(comm, key, value, extra, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierror
    integer(MPI_ADDRESS_KIND) :: value, extra
    call count_down(extra, ierror)
  end subroutine

  ! Its variable is gone by the time of the callbacks.
  recursive subroutine start_with_local_state(request)
    HANDLE(MPI_Request) :: request
    integer(MPI_ADDRESS_KIND) :: extra
    extra = 43
    call MPI_Grequest_start(query, release, cancel, extra, request, e)
    extra = 0
    call MPI_Grequest_complete(request, e)
  end subroutine

  subroutine cancel(extra, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    logical :: complete
    integer :: ierror
    CHECK(extra == 42 .and. .not. complete)
    ierror = MPI_SUCCESS
  end subroutine
end module

program bindings
  use callbacks
  implicit none
  HANDLE(MPI_Comm) :: parent
  integer :: provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Comm_get_parent(parent, e)
  if (parent == MPI_COMM_NULL) then
    CHECK(ranks == 3 .and. provided >= MPI_THREAD_FUNNELED)
    call statuses_and_indices
    call buffer_sentinels
    call logicals_and_weights
    call strings
    call attributes
    call other_callbacks
    call extra_states
    call addresses
    call files
    call spawning
  else
    call report_arguments
  end if
  call MPI_Finalize(e)
  if (rank == 0 .and. parent == MPI_COMM_NULL .and. ranks == 3) print '(a)', 'all is well'
contains
  subroutine statuses_and_indices
    HANDLE(MPI_Request) :: requests(2)
    STATUS(status)
    STATUSES(statuses, 2)
    integer :: got(4), n, which, indices(2), left, right
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(got, 4, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), e)
    call MPI_Send([rank, 7], 2, MPI_INTEGER, right, 9, MPI_COMM_WORLD, e)
    call MPI_Waitany(2, requests, which, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    CHECK(which == 2 .and. n == 2 .and. requests(2) == MPI_REQUEST_NULL)
    CHECK(FIELD(status, MPI_SOURCE) == left .and. FIELD(status, MPI_TAG) == 9)
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, e)
    CHECK(which == MPI_UNDEFINED)

    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_PROC_NULL, 1, MPI_COMM_WORLD, requests(2), e)
    call MPI_Waitsome(2, requests, n, indices, MPI_STATUSES_IGNORE, e)
    CHECK(n == 1 .and. indices(1) == 2)

    call MPI_Isend(rank, 1, MPI_INTEGER, right, 3, MPI_COMM_WORLD, requests(1), e)
    call MPI_Irecv(got, 1, MPI_INTEGER, left, 3, MPI_COMM_WORLD, requests(2), e)
    call MPI_Waitall(2, requests, statuses, e)
    CHECK(FIELD_AT(statuses, 2, MPI_TAG) == 3)
    ! The ignored statuses have not been written.
    CHECK(FIELD(MPI_STATUS_IGNORE, MPI_TAG) == 0 .and. FIELD_AT(MPI_STATUSES_IGNORE, 1, MPI_TAG) == 0)
  end subroutine

  subroutine buffer_sentinels
    HANDLE(MPI_Datatype) :: absolute
    integer :: sum, grid(6)
    double precision, volatile :: x
    integer(MPI_ADDRESS_KIND) :: address(1)
    sum = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    CHECK(sum == 6)
    grid = -1
    call MPI_Allgather(rank, 1, MPI_INTEGER, grid(2::2), 1, MPI_INTEGER, MPI_COMM_WORLD, e)
    CHECK(all(grid == [-1, 0, -1, 1, -1, 2]))

    x = rank + 0.5d0
    call MPI_Get_address(x, address(1), e)
    call MPI_Type_create_struct(1, [1], address, [MPI_DOUBLE_PRECISION], absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 2, MPI_COMM_WORLD, e)
    call MPI_Type_free(absolute, e)
    CHECK(nint(2 * x) == 5 .and. absolute == MPI_DATATYPE_NULL)
  end subroutine

  subroutine logicals_and_weights
    HANDLE(MPI_Comm) :: comm
    integer :: dims(2), coords(2), ins, outs
    logical :: periods(2), weighted, flag
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [3, 1], [.true., .false.], .false., comm, e)
    call MPI_Cart_get(comm, 2, dims, periods, coords, e)
    CHECK(periods(1) .and. .not. periods(2) .and. coords(1) == rank)
    call MPI_Comm_free(comm, e)
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., comm, e)
    call MPI_Dist_graph_neighbors_count(comm, ins, outs, weighted, e)
    CHECK(ins == 1 .and. .not. weighted)
    call MPI_Comm_free(comm, e)
    call MPI_Allreduce(rank == 1, flag, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, e)
    CHECK(flag)
  end subroutine

  subroutine strings
    HANDLE(MPI_Info) :: info
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=8) :: value
    integer :: n
    logical :: flag
    name = repeat('x', len(name))
    call MPI_Comm_set_name(MPI_COMM_WORLD, '  the world  ', e)
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, n, e)
    CHECK(name == '  the world' .and. n == 11)
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, ' key ', '  a b c ', e)
    call MPI_Info_get_valuelen(info, 'key', n, flag, e)
    CHECK(flag .and. n == 5)
    value = 'xxxxxxxx'
    call MPI_Info_get(info, 'key', 8, value, flag, e)
    CHECK(value == 'a b c')
    call MPI_Info_get(info, 'key', 3, value(:3), flag, e)
    CHECK(value(:3) == 'a b')
    call MPI_Info_get_nthkey(info, 0, name, e)
    CHECK(name == 'key')
    call MPI_Info_set(info, char(233), char(9) // char(255), e)
    call MPI_Info_set(info, char(232), 'other', e)
    call MPI_Info_get(info, char(233), 8, value, flag, e)
    CHECK(value == char(9) // char(255))
    call MPI_Info_free(info, e)
  end subroutine

  subroutine attributes
    HANDLE(MPI_Comm) :: copy
    integer :: ours, duplicated, dropped
    integer(MPI_ADDRESS_KIND) :: value
    integer(MPI_ADDRESS_KIND), parameter :: large = 2_8**40, extra = 5
    logical :: flag
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, e)
    CHECK(flag .and. value >= 32767 .and. value <= huge(0))
    call MPI_Comm_create_keyval(copy_plus_extra, count_deletion, ours, extra, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, duplicated, extra, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped, extra, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, ours, large, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, duplicated, -large, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, dropped, large, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_get_attr(copy, ours, value, flag, e)
    CHECK(flag .and. value == large + 5)
    call MPI_Comm_get_attr(copy, duplicated, value, flag, e)
    CHECK(flag .and. value == -large)
    call MPI_Comm_get_attr(copy, dropped, value, flag, e)
    CHECK(.not. flag)
    call MPI_Comm_free(copy, e)
    call MPI_Comm_delete_attr(MPI_COMM_WORLD, ours, e)
    call MPI_Comm_free_keyval(ours, e)
    CHECK(deleted == 2 .and. ours == MPI_KEYVAL_INVALID)
  end subroutine

  subroutine other_callbacks
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer :: number, code, class
    call MPI_Op_create(append_digits, .false., op, e)
    call MPI_Allreduce(rank + 1, number, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    call MPI_Op_free(op, e)
    CHECK(number == 123)

    call MPI_Comm_create_errhandler(remember_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, e)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, code)
    call MPI_Error_class(code, class, e)
    CHECK(class == MPI_ERR_RANK .and. handled == code)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, e)

    call MPI_Grequest_start(query, release, cancel, 42_MPI_ADDRESS_KIND, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, number, e)
    CHECK(number == 7 .and. FIELD(status, MPI_TAG) == 42 .and. freed == 42)
  end subroutine

  subroutine extra_states
    HANDLE(MPI_Request) :: request
    integer(MPI_ADDRESS_KIND), volatile :: extra
    integer :: key
    extra = 1
    call MPI_Grequest_start(query, count_down, cancel, extra, request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(extra == 0)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_down_on_deletion, key, extra, e)
    extra = 10
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, 0_MPI_ADDRESS_KIND, e)
    call MPI_Comm_delete_attr(MPI_COMM_SELF, key, e)
    CHECK(extra == 9)
    call start_with_local_state(request)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(freed == 43)
  end subroutine

  subroutine addresses
    HANDLE(MPI_Win) :: win
    type(c_ptr) :: base
    integer, pointer :: cell
    integer :: space(500), n
    integer(MPI_ADDRESS_KIND) :: size
    double precision :: start
    logical :: flag
    start = MPI_Wtime()
    call MPI_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, e)
    call c_f_pointer(base, cell)
    call MPI_Win_fence(0, win, e)
    call MPI_Put(rank, 1, MPI_INTEGER, ranks - 1 - rank, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win, e)
    call MPI_Win_fence(0, win, e)
#ifndef MPIF
    call MPI_F_sync_reg(cell)
#endif
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, size, flag, e)
    CHECK(cell == ranks - 1 - rank .and. size == 4)
    call MPI_Win_free(win, e)
    CHECK(MPI_Wtime() >= start)
#ifndef MPIF
    CHECK(MPI_Aint_diff(MPI_Aint_add(2_8**40, size), 1_8) == 2_8**40 + 3)
#endif

    space = 1
    call MPI_Buffer_attach(space, 2000, e)
#ifdef F08
    call MPI_Buffer_detach(base, n)
#else
    call MPI_Buffer_detach(space, n, e)
#endif
    CHECK(n == 2000 .and. all(space == 1))
#ifndef MPIF
    call MPI_Sizeof(start, n, e)
    CHECK(n == 8)
    call MPI_Sizeof(space, n, e)
    CHECK(n == 4)
#endif
  end subroutine

  subroutine files
    HANDLE(MPI_File) :: file
    integer :: numbers(3)
    call MPI_File_open(MPI_COMM_WORLD, 'numbers   ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, e)
    call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'native ', MPI_INFO_NULL, e)
    call MPI_File_write_at_all(file, int(rank, MPI_OFFSET_KIND), rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_close(file, e)
    CHECK(file == MPI_FILE_NULL)
    open (10, file='numbers', access='stream', action='read')
    read (10) numbers
    close (10)
    CHECK(all(numbers == [0, 1, 2]))
  end subroutine

  subroutine spawning
    HANDLE(MPI_Comm) :: children
    character(len=4096) :: commands(2)
    character(len=8) :: arguments(2, 3), heard(2)
    integer :: codes(2)
    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, &
                        MPI_ERRCODES_IGNORE, e)
    call MPI_Allgather(rank, 0, MPI_CHARACTER, heard, 8, MPI_CHARACTER, children, e)
    call MPI_Comm_disconnect(children, e)
    CHECK(heard(1) == '0')
    arguments(1, :) = ['a  ', ' bc', '   ']
    arguments(2, :) = ['d e', '   ', 'f  ']
    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                 MPI_COMM_WORLD, children, codes, e)
    call MPI_Allgather(rank, 0, MPI_CHARACTER, heard, 8, MPI_CHARACTER, children, e)
    call MPI_Comm_disconnect(children, e)
    CHECK(heard(1) == '2bc' .and. heard(2) == '1d e' .and. all(codes == MPI_SUCCESS))
  end subroutine

  ! Tells the parents how many arguments there are, and the last.
  subroutine report_arguments
    character(len=8) :: report
    report = text(command_argument_count())
    if (command_argument_count() > 0) call get_command_argument(command_argument_count(), report(2:))
    call MPI_Allgather(report, 8, MPI_CHARACTER, provided, 0, MPI_CHARACTER, parent, e)
    call MPI_Comm_disconnect(parent, e)
  end subroutine
end program
