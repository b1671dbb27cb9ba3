
! This fails to compile under -fdefault-integer-8. Nothing else checks
! the arguments, and the library takes INTEGER to have 4 bytes.
      integer(merge(4, -1, kind(0) == 4)) MPI_NEEDS_4_BYTE_INTEGERS
      parameter (MPI_NEEDS_4_BYTE_INTEGERS = 0)

      logical(4), parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
      logical(4), parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.

      external MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN
      external MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN
      external MPI_TYPE_DUP_FN, MPI_TYPE_NULL_COPY_FN
      external MPI_WIN_DUP_FN, MPI_WIN_NULL_COPY_FN
      external MPI_COMM_NULL_DELETE_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_DELETE_FN, MPI_CONVERSION_FN_NULL

