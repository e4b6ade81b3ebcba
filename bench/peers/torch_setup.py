"""PyTorch's settings at their fastest, and CUDA graphs."""

import torch

WARM_UP_CALLS = 3


def set_up(device):
    """Call this before PyTorch computes anything in the process."""
    torch.set_flush_denormal(True)  # reaches this thread, and only those that it starts later
    torch.set_float32_matmul_precision("high" if device.is_gpu else "highest")  # TF32
    torch.compiler.reset()  # or it would stop compiling after a few different networks


def captured(function, state=()):
    """`function` as a CUDA graph. What the calls that warm it up do to `state` is undone."""
    saved, side = [tensor.detach().clone() for tensor in state], torch.cuda.Stream()

    @torch.no_grad()
    def restore():
        for tensor, start in zip(state, saved, strict=True):
            tensor.copy_(start)

    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # autograd cannot be captured once it has used the default one
        for _ in range(WARM_UP_CALLS):
            function()
            restore()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        result = function()

    def replay():
        graph.replay()
        return result

    return replay
