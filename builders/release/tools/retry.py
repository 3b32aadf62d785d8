"""Retries a Hub request after transient failures."""

import time
from collections.abc import Callable

from builders.errors import InputError, summarize_error
from builders.log import log_notice
from builders.release.read.hub_errors import HubFailure, find_hub_failure

RETRY_DELAYS_SECONDS = (1, 2, 4, 10, 30, 60, 120)  # the backoff schedule
MAX_RETRY_DELAY_SECONDS = 3600


def _format_stop_message(failure: HubFailure) -> str:
    message = f"The push stopped at {failure.description}"
    if failure.status in (401, 403):
        return f"{message}; log in with a token that has write access."
    return f"{message}; run it again to resume." if failure.is_transient else f"{message}."


def call_with_retries[Result](request: Callable[[], Result]) -> Result:
    """Return the result of `request`, retrying transient Hub failures with backoff.

    Raise `InputError` for a permanent failure, or when the retries are exhausted.
    """
    delays = iter(RETRY_DELAYS_SECONDS)
    while True:
        try:
            return request()
        except Exception as error:
            failure, delay_seconds = find_hub_failure(error), next(delays, None)
            # The LFS client and Xet raise exactly these types for a rejected or invalid response.
            if not failure and type(error) in (ValueError, RuntimeError):
                failure = HubFailure(f"an upload error ({summarize_error(error)})")
            if not failure:
                raise
            if delay_seconds is None or not failure.is_transient:
                raise InputError(_format_stop_message(failure)) from error
            if failure.retry_after_seconds is not None:
                delay_seconds = min(failure.retry_after_seconds, MAX_RETRY_DELAY_SECONDS)
            log_notice(
                f"The Hub request failed with {failure.description}; retrying in {delay_seconds} s"
            )
            time.sleep(delay_seconds)
