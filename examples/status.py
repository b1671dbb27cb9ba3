"""What a status says of a message: whole items with Get_count, basic elements with Get_elements.

Needs 2 ranks. S(n) is a struct of one int and n chars.
"""

from mpi4py import MPI

world = MPI.COMM_WORLD


def int_and_chars(chars: int) -> MPI.Datatype:
    return MPI.Datatype.Create_struct([1, chars], [0, 4], [MPI.INT, MPI.CHAR]).Commit()


def pass_message(count: int, sent_as: MPI.Datatype, received_as: MPI.Datatype) -> MPI.Status:
    data, status = bytearray(40), MPI.Status()
    if world.rank == 1:
        world.Send([data, count, sent_as], dest=0)
    if world.rank == 0:
        world.Recv([data, count, received_as], source=1, status=status)
    return status


def ask(status: MPI.Status, question: str, datatype: MPI.Datatype) -> None:
    if world.rank == 0:
        answers = status.Get_count(datatype), status.Get_elements(datatype)
        count, elements = ("undefined" if number == MPI.UNDEFINED else number for number in answers)
        print(f"{question}: count {count}, elements {elements}")


def main() -> None:
    status = pass_message(10, MPI.INT, MPI.INT)
    ask(status, "10 int as int", MPI.INT)
    ask(status, "10 int as byte", MPI.BYTE)

    received_as = int_and_chars(36)
    for chars in (16, 17):
        sent_as = int_and_chars(chars)
        status = pass_message(1, sent_as, received_as)
        ask(status, f"S({chars}) as int", MPI.INT)
        ask(status, f"S({chars}) as S(36)", received_as)
        sent_as.Free()
    received_as.Free()


if __name__ == "__main__":
    main()
