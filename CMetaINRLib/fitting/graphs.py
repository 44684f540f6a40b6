"""Repeating a step as a CUDA graph, which launches its few hundred small kernels in one call."""

import threading
from collections.abc import Callable

import torch

Step = Callable[[], object]
LEAST_REPEATS = 4  # recording costs about as much as two steps


class _Recorder(threading.local):
    """Each thread records on one stream per device, into one memory pool, which its latest graph keeps alive."""

    def __init__(self) -> None:
        self._latest: dict[torch.device, tuple[torch.cuda.Stream, torch.cuda.CUDAGraph]] = {}

    def run_and_record(self, step: Step, device: torch.device) -> torch.cuda.CUDAGraph:
        # `torch.cuda.graph` would wait for the GPU and empty its cache each time.
        stream, latest = self._latest.get(device) or (torch.cuda.Stream(device), None)
        graph, current = torch.cuda.CUDAGraph(), torch.cuda.current_stream(device)
        stream.wait_stream(current)
        with torch.cuda.stream(stream):
            step()  # makes the FFT plans and workspaces, which cannot be made while recording
            graph.capture_begin(None if latest is None else latest.pool(), "thread_local")
            try:
                step()
            finally:
                graph.capture_end()
        current.wait_stream(stream)
        self._latest[device] = stream, graph
        return graph


_RECORDER = _Recorder()


def records_graphs(device: torch.device) -> bool:
    """Whether steps are recorded on this device."""
    return device.type == "cuda"


def repeatable(step: Step, device: torch.device, repeats: int) -> Step:
    """`step`, for calling about `repeats` times.

    A replay skips all Python, so `step` must keep its state in tensors that it changes in place, and never read one.
    """
    if not records_graphs(device) or repeats < LEAST_REPEATS:
        return step
    graph = None

    def run() -> None:
        nonlocal graph
        if graph is None:
            graph = _RECORDER.run_and_record(step, device)
        else:
            graph.replay()

    return run
