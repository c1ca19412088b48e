"""Estimates how long a run will still take, only from times that were measured.

A file's size says almost nothing: one line can make a thousand tests, or start eight processes.
"""

from collections.abc import Sequence

from porter.runner.pool.jobs import Job


def in_words(jobs: Sequence[Job], elapsed: float) -> str:
    """Such as `about 5 min left`. It is `at least` while some files cannot be judged yet."""
    left = [_seconds_left(job) for job in jobs if not job.done]
    worked = sum(job.import_seconds + job.seconds_in_tests for job in jobs)
    known = [each for each in left if each is not None]
    if not (worked and known):
        return ""
    # Workers that run side by side do several seconds of work in each second.
    seconds = sum(known) * min(1.0, elapsed / worked)
    amount = f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
    if len(known) == len(left):
        return f"about {amount} left"
    return f"at least {amount} left" if seconds >= 90 else ""


def _seconds_left(job: Job) -> float | None:
    if job.is_timed and (left := job.expected_seconds - job.seconds_in_tests) > 0:
        return left
    # Skips take no time, and often come in a row, so they say nothing about the other tests.
    if job.chosen is None or not job.tests_that_ran:
        return None
    return job.seconds_in_tests / job.tests_that_ran * len(job.chosen - job.settled)
