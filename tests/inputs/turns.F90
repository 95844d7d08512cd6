! Takes turns, as the scenarios do, through mpif.h, the module mpi (-DMODULE) or mpi_f08 (-DF08).
#ifdef F08
#define HANDLE(kind) type(kind)
#define SOURCE_OF(status) status%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define SOURCE_OF(status) status(MPI_SOURCE)
#endif
program turns
#if defined(F08)
  use mpi_f08
  implicit none
  type(MPI_Status) :: status
#elif defined(MODULE)
  use mpi
  implicit none
  integer :: status(MPI_STATUS_SIZE)
#else
  implicit none
  include 'mpif.h'
  integer :: status(MPI_STATUS_SIZE)
#endif
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Info) :: info
  integer :: rank, ranks, turn = 0, total(1), got(1), which, key, length, error
  integer(MPI_ADDRESS_KIND) :: value
  character(MPI_MAX_PROCESSOR_NAME) :: text
  logical :: done = .false., found

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, error)
  do while (.not. done)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40 + turn, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Comm_get_attr(copy, key, value, found, error)
    call check(found .and. value == 2_MPI_ADDRESS_KIND**40 + turn .and. .not. copy == MPI_COMM_WORLD, 1)
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, error)
    call check(found .and. value >= 32767, 2)

    total = turn
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, copy, error)
    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 5, copy, requests(2), error)
    call MPI_Send(total, 1, MPI_INTEGER, mod(rank + 1, ranks), 5, copy, error)
    call MPI_Waitany(2, requests, which, status, error)
    call check(which == 2 .and. got(1) == turn * ranks .and. SOURCE_OF(status) == mod(rank + ranks - 1, ranks), 3)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call sections
    call generalized
    call MPI_Comm_free(copy, error)

    call MPI_Info_create(info, error)
    call MPI_Info_set(info, ' key ', 'a value ', error)
    call MPI_Info_get(info, 'key', len(text), text, found, error)
    call check(found .and. text == 'a value', 4)
    call MPI_Info_free(info, error)
    call MPI_Get_processor_name(text, length, error)
    call check(length == len_trim(text) .and. MPI_Wtime() > 0, 5)

    if (rank == 0) print '(a, i0)', 'turn ', turn
    flush(6)
    inquire(file='stop', exist=done)
    call MPI_Bcast(done, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, error)
    turn = turn + 1
  end do
  call MPI_Finalize(error)
  if (rank == 0) print '(a)', 'done'
contains
  subroutine generalized
    integer(MPI_ADDRESS_KIND), volatile :: state
    external :: query, release, refuse
    state = 1
    call MPI_Grequest_start(query, release, refuse, state, requests(1), error)
    call MPI_Grequest_complete(requests(1), error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    call check(state == 2, 8)
  end subroutine

  subroutine sections
    integer :: grid(4, 3), i
    grid = reshape([(i, i = 1, 12)], [4, 3])
    call MPI_Allreduce(MPI_IN_PLACE, grid(2, :), 3, MPI_INTEGER, MPI_SUM, copy, error)
    call check(all(grid(2, :) == [2, 6, 10] * ranks) .and. all(grid(3, :) == [3, 7, 11]), 6)
    if (.not. MPI_SUBARRAYS_SUPPORTED) return
    call MPI_Irecv(grid(1:3:2, :), 5, MPI_INTEGER, rank, 6, copy, requests(1), error)
    call MPI_Send([-1, -2, -3, -4, -5], 5, MPI_INTEGER, rank, 6, copy, error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    call check(all(grid(1, :) == [-1, -3, -5]) .and. all(grid(3, :) == [-2, -4, 11]), 7)
  end subroutine

  subroutine check(condition, number)
    logical :: condition
    integer :: number
    if (.not. condition) call MPI_Abort(MPI_COMM_WORLD, number, error)
  end subroutine
end program

subroutine query(state, status, error)
  integer(8) :: state
  integer :: status(*), error
  error = 0
end subroutine

subroutine release(state, error)
  integer(8) :: state
  integer :: error
  state = state + 1
  error = 0
end subroutine

subroutine refuse(state, complete, error)
  integer(8) :: state
  logical :: complete
  integer :: error
  error = 0
end subroutine
