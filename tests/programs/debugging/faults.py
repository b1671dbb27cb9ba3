"""Has the fault that its argument names."""

import sys
import threading

from mpi4py import MPI

comm = MPI.COMM_WORLD


def deadlock() -> None:
    comm.recv(source=1 - comm.rank)


def overlap() -> None:
    buffer = bytearray(8)
    first = comm.Irecv(buffer, 1 - comm.rank)
    second = comm.Irecv(buffer, 1 - comm.rank)
    for _ in range(2):
        comm.Send(bytes(8), 1 - comm.rank)
    MPI.Request.Waitall([first, second])


def exchange(tag: int) -> None:
    for _ in range(100):
        comm.sendrecv(tag, 1 - comm.rank, sendtag=tag, recvtag=tag)
        comm.Get_rank()


def none() -> None:
    threads = [threading.Thread(target=exchange, args=[tag]) for tag in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


globals()[sys.argv[1]]()
