
      integer(4), parameter :: MPI_INTEGER_KIND = 4
      integer(4), parameter :: MPI_ADDRESS_KIND = 8
      integer(4), parameter :: MPI_COUNT_KIND = 8
      integer(4), parameter :: MPI_OFFSET_KIND = 8

