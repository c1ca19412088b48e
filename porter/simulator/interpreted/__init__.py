"""Triton kernels on the simulated device.

triton-ascend compiles a kernel as far as its first IR, so what Triton refuses is refused here too.
The launcher then runs the kernel's Python source on the operations of Triton's interpreter.
"""
