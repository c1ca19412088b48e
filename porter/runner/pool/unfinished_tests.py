"""The result of a test whose process crashed or hung."""

from dataclasses import replace

from porter.errors import PorterError
from porter.results import notes, outcomes
from porter.results.outcomes import Result
from porter.runner.pool.worker_handle import WorkerHandle


def result_of_unfinished(blank: Result, cause: str, worker: WorkerHandle) -> Result:
    blank, output, met = replace(blank, seconds=worker.seconds), worker.output(), worker.notes()
    if fatal := next((note.what for note in met if note.kind == notes.FATAL), None):
        raise PorterError(fatal)
    so_far = worker.so_far
    if so_far and so_far.probing:
        cause = f"{outcomes.POISONED}: the check after the test did not end. {cause}"
    if so_far and so_far.result.outcome == outcomes.FAILED:
        own = so_far.result
        message = outcomes.POISONED_AFTER + own.message
        if not so_far.probing:
            message = f"{cause}, after {own.message}"
        failed = own.failed(message, f"{own.traceback}\n{cause}", output)
        return replace(failed, seconds=blank.seconds, signatures=())
    in_test = so_far is None and (worker.held or worker.tests is None)
    if in_test and blank.place.device == "sim":
        for note in met:
            # One rank that is refused leaves the others waiting. A crash must show the limit.
            hung = cause.startswith(outcomes.TIMED_OUT)
            if note.kind == notes.REFUSED and (
                hung or note.sign in output.partition("terminate called")[2]
            ):
                reason = f"{outcomes.NOT_SIMULATED_REASON}: {note.what}"
                failed = blank.failed(reason, cause, output)
                return replace(failed, outcome=outcomes.NOT_SIMULATED)
    return blank.failed(cause, so_far.result.traceback if so_far else "", output)
