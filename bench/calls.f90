! Times short calls from Fortran, and prints rows as yardstick.c does.
program calls
  use mpi
  implicit none
  character(*), parameter :: names(3) = [character(17) :: 'fortran_pingpong', 'fortran_halo', 'fortran_allreduce']
  integer, parameter :: repeats = 50000
  integer :: rank, peer, which, batch, i, error, requests(2)
  double precision :: outgoing(1) = 0, incoming(1), start, best

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  peer = ieor(rank, 1)
  do which = 1, size(names)
    best = huge(best)
    do batch = 1, 5
      call MPI_Barrier(MPI_COMM_WORLD, error)
      start = MPI_Wtime()
      do i = 1, repeats
        call run
      end do
      best = min(best, MPI_Wtime() - start)
    end do
    if (rank == 0) print '(a, " 8 ", f0.4)', trim(names(which)), best * 1d6 / repeats / merge(2, 1, which == 1)
  end do
  call MPI_Finalize(error)
contains
  subroutine run
    select case (which)
    case (1)
      if (rank < peer) call MPI_Send(outgoing, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, error)
      call MPI_Recv(incoming, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      if (rank > peer) call MPI_Send(outgoing, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, error)
    case (2)
      call MPI_Irecv(incoming, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(1), error)
      call MPI_Isend(outgoing, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(2), error)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    case (3)
      call MPI_Allreduce(outgoing, incoming, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    end select
  end subroutine
end program
