
      integer(4), parameter :: MPI_INTEGER_KIND = 4
      integer(4), parameter :: MPI_ADDRESS_KIND = 8
      integer(4), parameter :: MPI_COUNT_KIND = 8
      integer(4), parameter :: MPI_OFFSET_KIND = 8
      logical(4), parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
      logical(4), parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.

! The library knows these by their addresses.
      integer(4) MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      integer(4) MPI_ERRCODES_IGNORE(1)
      integer(4) MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      character MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
      common /starling_bottom/ MPI_BOTTOM
      common /starling_in_place/ MPI_IN_PLACE
      common /starling_automatic/ MPI_BUFFER_AUTOMATIC
      common /starling_errcodes/ MPI_ERRCODES_IGNORE
      common /starling_unweighted/ MPI_UNWEIGHTED
      common /starling_weights_empty/ MPI_WEIGHTS_EMPTY
      common /starling_argv_null/ MPI_ARGV_NULL
      common /starling_argvs_null/ MPI_ARGVS_NULL

