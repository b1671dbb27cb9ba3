! The modules `mpi` and `mpi_f08`. build.rs fills in the words between at signs, for each ABI.

! What the two have in common.
module starling_mpi_base
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int, size_of_element, write_nothing

  @CONSTANTS@
  @HANDLE_TYPES@

  type, bind(C) :: MPI_Status
    @STATUS_FIELDS@
  end type

  ! A procedure for defined output must take default integers, and compilers check that again wherever its type is
  ! imported. So the modules are refused under -fdefault-integer-8, with which MPI_INTEGER would be half an INTEGER.
  type MPI_default_integer_check
  contains
    procedure, private :: write_nothing
    generic :: write(unformatted) => write_nothing
  end type

  interface MPI_Sizeof
    module procedure size_of_element
  end interface

contains

  @HANDLE_OPERATORS@

  subroutine size_of_element(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer(4), intent(out) :: size
    integer(4), optional, intent(out) :: ierror
    size = storage_size(x) / 8
    if (present(ierror)) ierror = MPI_SUCCESS
  end subroutine

  subroutine write_nothing(object, unit, iostat, iomsg)
    class(MPI_default_integer_check), intent(in) :: object
    integer(4), intent(in) :: unit
    integer(4), intent(out) :: iostat
    character(len=*), intent(inout) :: iomsg
    iostat = 0
  end subroutine
end module

module mpi
  use starling_mpi_base
  implicit none

  @MPI@

  interface
    subroutine MPI_F_sync_reg(buf)
      @BUFFER@
    end subroutine
  end interface
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use starling_mpi_base
  implicit none
  private :: c_ptr

  logical(4), parameter :: MPI_SUBARRAYS_SUPPORTED = @HAS_DESCRIPTORS@
  logical(4), parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.

  @CALLBACKS@
  @MPI_F08@

  interface MPI_F_sync_reg
    subroutine @F08_SYNC_REG@(buf)
      @F08_BUFFER@
    end subroutine
  end interface
end module
