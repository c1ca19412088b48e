# Owner(s): ["module: tests"]

"""Shared by the tests beside it."""

import torch


def allocated_by(fn):
    """The CUDA memory, in bytes, that is held by what fn returns."""
    torch.cuda.synchronize()
    before = torch.cuda.memory_allocated()
    kept = fn()
    grown = torch.cuda.memory_allocated() - before
    del kept
    return grown


def capture(fn, generators=()):
    """Records fn in a graph on a side stream, and returns the graph and fn's output."""
    graph = torch.cuda.CUDAGraph()
    for generator in generators:
        graph.register_generator_state(generator)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        graph.capture_begin()
        out = fn()
        graph.capture_end()
    torch.cuda.current_stream().wait_stream(side)
    return graph, out


def two_layers(width):
    return torch.nn.Sequential(
        torch.nn.Linear(width, width), torch.nn.Tanh(), torch.nn.Linear(width, 1)
    )
