! Runs plugin.F90 as part of a program, and says on which library.
program caller
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  interface
    subroutine play() bind(C)
    end subroutine
  end interface
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  integer :: e, rank, length

  call MPI_Init(e)
  call play
  call PMPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Get_library_version(version, length, e)
  if (rank == 0 .and. MPI_Wtime() >= 0) print '(a)', version(:length)
  call MPI_Finalize(e)
end program
