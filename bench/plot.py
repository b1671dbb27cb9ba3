"""Draw the latency and bandwidth of a sweep."""

from pathlib import Path

from matplotlib.figure import Figure

NAMES = {
    "ours": "Starling MPI",
    "openmpi": "Open MPI 5",
    "mpich4": "MPICH 4.3",
    "mpich5": "MPICH 5",
    "intel": "Intel MPI",
}
SHORT = 16 << 10


def draw(nanoseconds: dict[int, dict[str, float]], path: Path) -> None:
    """`nanoseconds` has each library's one-way time for each size in bytes."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    latency, bandwidth = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for library, label in NAMES.items():
        points = [(size, times[library]) for size, times in nanoseconds.items() if library in times]
        width = 2.5 if library == "ours" else 1.2
        short = [(size, time) for size, time in points if size <= SHORT]
        latency.plot([size for size, _ in short], [time / 1000 for _, time in short], label=label, linewidth=width)
        bandwidth.plot([size for size, _ in points], [size / time for size, time in points], linewidth=width)
    for axes, title in (latency, "One-way time (µs); lower is better"), (bandwidth, "GB/s; higher is better"):
        axes.set_xscale("log", base=2)
        axes.set(title=title, xlabel="Bytes", ylim=(0, None))
        axes.grid(alpha=0.3)
    latency.legend(frameon=False)
    figure.savefig(path, dpi=90)
