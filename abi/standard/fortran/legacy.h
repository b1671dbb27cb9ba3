
! This fails to compile under -fdefault-integer-8. Nothing else checks
! the arguments, and the library takes INTEGER to have 4 bytes.
      integer(merge(4, -1, kind(0) == 4)) MPI_NEEDS_4_BYTE_INTEGERS
      parameter (MPI_NEEDS_4_BYTE_INTEGERS = 0)

      integer(4) MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      integer(4) MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
      common /starling_status/ MPI_STATUS_IGNORE
      common /starling_statuses/ MPI_STATUSES_IGNORE

      external MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN
      external MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN
      external MPI_TYPE_DUP_FN, MPI_TYPE_NULL_COPY_FN
      external MPI_WIN_DUP_FN, MPI_WIN_NULL_COPY_FN
      external MPI_COMM_NULL_DELETE_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_DELETE_FN, MPI_CONVERSION_FN_NULL

