"""The first fork server. multiprocessing never imports a `__main__` again in children."""

import sys

if __name__ == "__main__":
    # `python -m` adds the current folder, where torch_npu's repository has a torch_npu of its own.
    del sys.path[0]

    from porter.runner.pool import fork_server, worker

    fork_server.main(worker.main)
