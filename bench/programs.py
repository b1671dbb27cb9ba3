"""Time unmodified programs on Starling MPI and on the library that they were built for, in turns.

A lead is the other's median time divided by ours. Where a program gives many times, as for each size of message, the
row has their geometric mean and the worst of them.
"""

import argparse
import contextlib
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from compare import HERE, LOOPBACK_ONLY, SOURCES, fresh_probe, samples_in

Times = dict[str, float]
Command = list[str]
Timer = Callable[[Command], Times]

OPEN_MPI = ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe"]
SHORT_CASES = ["pingpong-8B", "pingpong-1K", "stream-8B", "barrier", "allreduce-8B", "alltoallv-256B", "split"]


@dataclass
class Contest:
    name: str
    timer: Timer
    ours: Command
    other: Command


def output_of(command: Command) -> str:
    confined = [*LOOPBACK_ONLY, "env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", *command]
    return subprocess.run(confined, check=True, capture_output=True, text=True, timeout=600).stdout


def wall_time(command: Command) -> Times:
    start = time.perf_counter()
    output_of(command)
    return {"whole job": time.perf_counter() - start}


def imb(command: Command) -> Times:
    times, title, column = {}, "", 0
    for row in map(str.split, output_of(command).splitlines()):
        if row[:2] == ["#", "Benchmarking"]:
            title = row[2]
        elif row[:2] == ["#", "MODE:"]:
            title = f"{title.split()[0]} {row[2].lower()}"
        elif row[:1] == ["#bytes"]:
            column = row.index("t[usec]" if "t[usec]" in row else "t_max[usec]")
        elif row and row[0].isdigit() and int(row[0]) > 0:
            # It prints hundredths of a microsecond.
            times[f"{title} {row[0]} B"] = max(float(row[column]), 0.005)
    return times


def netpipe(command: Command) -> Times:
    output_of(command)
    rows = map(str.split, Path("np.out").read_text().splitlines())
    return {f"{size} B": int(size) / float(rate) for size, rate, _ in rows}


def cases(command: Command) -> Times:
    """A case counts apart for each distance between the cores."""
    probe = fresh_probe(Path.cwd())
    batches = defaultdict(list)
    for case, where, took in samples_in(output_of(["env", f"BENCH_PROBE={probe}", *command]), " ".join(SHORT_CASES)):
        batches[f"{case}, {where}"].append(took)
    return {label: statistics.median(times) for label, times in batches.items()}


def growth(command: Command) -> Times:
    first, later = map(float, output_of(command).split())
    return {"the first time": first, "later": later}


def contests(prefix: Path, intel: Path) -> Iterator[Contest]:
    ours = [str(prefix / "bin/mpiexec")]
    theirs = ["env", "I_MPI_FABRICS=shm", f"LD_LIBRARY_PATH={intel}/lib", str(intel / "bin/mpiexec")]
    for program, names in [
        ("IMB-MPI1", "PingPong PingPing Sendrecv Exchange Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv"),
        ("IMB-MPI1", "Alltoall Alltoallv Reduce Reduce_scatter Reduce_scatter_block Allreduce"),
        ("IMB-RMA", "Unidir_put Unidir_get Accumulate"),
    ]:
        for name in names.split():
            job = ["-n", "2", str(intel / "bin" / program), name]
            yield Contest(f"{program} {name}, against Intel MPI", imb, ours + job, theirs + job)

    job = ["-n", "2", "NPopenmpi", "-n", "300", "-u", str(4 << 20)]
    yield Contest("NetPIPE, against Open MPI", netpipe, ours + job, OPEN_MPI + job)

    lammps = ["lmp", "-in", str(HERE.parent / "tests/programs/drop_in/lj.in")]
    sample = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    # A grid of one row fits both sizes of job.
    Path("hpccinf.txt").write_text(sample.replace("2            Ps", "1 Ps"))
    for name, words in ("LAMMPS", lammps), ("hpcc", ["hpcc"]):
        for ranks in "2", "8":
            job = ["-n", ranks, *words]
            yield Contest(f"{name} on {ranks} ranks, against Open MPI", wall_time, ours + job, OPEN_MPI + job)
    job = ["-n", "2", *lammps]
    yield Contest("LAMMPS with --profile, against without", wall_time, [*ours, "--profile", "p.json", *job], ours + job)

    def built(name: str, *compiler: str) -> Command:
        subprocess.run([*compiler, "-O2", "-w", *SOURCES, "-o", name], check=True)
        return [*ours, "-n", "2", f"./{name}"]

    standard = built("standard", str(prefix / "bin/mpicc"))
    for abi in "openmpi", "mpich":
        older = built(abi, f"mpicc.{abi}")
        yield Contest(f"The {abi} ABI, against the standard one", cases, older + SHORT_CASES, standard + SHORT_CASES)
    threaded = built("threaded", str(prefix / "bin/mpicc"), "-DTHREAD_LEVEL=MPI_THREAD_MULTIPLE")
    yield Contest("MPI_THREAD_MULTIPLE, against single", cases, threaded + SHORT_CASES[:1], standard + SHORT_CASES[:1])

    subprocess.run([prefix / "bin/mpicc", "-O2", HERE / "growth.c", "-o", "growth"], check=True)
    for items in re.findall(r"CASE\((\w+)\)[,}]", (HERE / "growth.c").read_text()):
        job = [*ours, "-n", "2", "./growth", items]
        yield Contest(f"100,000 {items}, against a tenth", growth, [*job, "100000"], [*job, "10000"])


def leads(contest: Contest, rounds: int) -> Times:
    ours: dict[str, list[float]] = defaultdict(list)
    other: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for samples, command in (ours, contest.ours), (other, contest.other):
            for label, took in contest.timer(command).items():
                samples[label].append(took)
    # What few jobs have met, such as a rare distance, is too uncertain to count.
    common = [label for label in ours if min(len(ours[label]), len(other[label])) > rounds // 4]
    return {label: statistics.median(other[label]) / statistics.median(ours[label]) for label in common}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="our installation")
    parser.add_argument("--peers-in", type=Path, required=True, help="the folder of the other installations")
    parser.add_argument("--only", default="", help="run the rows whose names match this regular expression")
    parser.add_argument("--every-lead", action="store_true", help="also print what each row is made of")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    prefix, intel = arguments.prefix.resolve(), arguments.peers_in.resolve() / "intel"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for contest in contests(prefix, intel):
            if re.search(arguments.only, contest.name):
                found = leads(contest, arguments.rounds)
                if not found:
                    print(f"{contest.name:48}  the cores were too seldom at one distance; take more rounds")
                    continue
                worst = min(found, key=found.__getitem__)
                mean = statistics.geometric_mean(found.values())
                print(f"{contest.name:48}{mean:6.2f}, worst {found[worst]:.2f} ({worst})", flush=True)
                if arguments.every_lead:
                    print(*(f"    {label}: {lead:.2f}" for label, lead in found.items()), sep="\n")


if __name__ == "__main__":
    main()
