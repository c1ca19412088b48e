"""The real torch_npu over a stand-in CANN runtime, with its kernels routed to the CPU."""
