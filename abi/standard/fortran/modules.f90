! The modules `mpi` and `mpi_f08`. The included files that are not in this folder come from build.rs.

! What the two have in common.
module starling_mpi_base
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int, size_of_element

  include 'constants.inc'
  include 'shared.h'
  include 'handle_types.inc'

  type, bind(C) :: MPI_Status
    integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
    integer(c_int), private :: internal(MPI_STATUS_SIZE - 3)
  end type

  interface MPI_Sizeof
    module procedure size_of_element
  end interface

  interface
    subroutine MPI_F_sync_reg(buf)
      !GCC$ ATTRIBUTES NO_ARG_CHECK :: buf
      type(*) :: buf(*)
    end subroutine
  end interface

contains

  include 'handle_operators.inc'

  subroutine size_of_element(x, size, ierror)
    class(*), intent(in) :: x(..)
    integer(4), intent(out) :: size
    integer(4), optional, intent(out) :: ierror
    size = storage_size(x) / 8
    if (present(ierror)) ierror = MPI_SUCCESS
  end subroutine
end module

module mpi
  use starling_mpi_base
  implicit none

  include 'legacy.h'
  include 'mpi.inc'
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use starling_mpi_base
  implicit none
  private :: c_ptr

  type(MPI_Status) :: MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE(1)
  common /starling_f08_status/ MPI_STATUS_IGNORE
  common /starling_f08_statuses/ MPI_STATUSES_IGNORE

  include 'callbacks.inc'
  include 'mpi_f08.inc'
end module
