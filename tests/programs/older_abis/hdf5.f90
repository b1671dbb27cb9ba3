! Each rank writes its number to one dataset, through a communicator that the program has made.
program ranks
  use hdf5
  use mpi
  implicit none
  integer :: e, rank, comm, numbers(3)
  integer(hid_t) :: access, file, space, cell, set
  integer(hsize_t), parameter :: every(1) = 3, one(1) = 1

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
  call h5open_f(e)
  call h5pcreate_f(H5P_FILE_ACCESS_F, access, e)
  call h5pset_fapl_mpio_f(access, comm, MPI_INFO_NULL, e)
  if (e /= 0) error stop 'the communicator'
  call h5fcreate_f('ranks.h5', H5F_ACC_TRUNC_F, file, e, access_prp=access)
  call h5screate_simple_f(1, every, space, e)
  call h5screate_simple_f(1, one, cell, e)
  call h5dcreate_f(file, 'ranks', H5T_NATIVE_INTEGER, space, set, e)
  call h5sselect_hyperslab_f(space, H5S_SELECT_SET_F, rank * one, one, e)
  call h5dwrite_f(set, H5T_NATIVE_INTEGER, [rank], one, e, cell, space)
  call h5fflush_f(file, H5F_SCOPE_GLOBAL_F, e)
  call MPI_Barrier(comm, e)
  numbers = -1
  call h5dread_f(set, H5T_NATIVE_INTEGER, numbers, every, e)
  if (any(numbers /= [0, 1, 2])) error stop 'the numbers'
  call h5dclose_f(set, e)
  call h5fclose_f(file, e)
  call h5pclose_f(access, e)
  call h5close_f(e)
  call MPI_Finalize(e)
  if (rank == 0) print '(a)', 'all is well'
end program
