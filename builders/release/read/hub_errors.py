"""Converts the many exception types of the Hub client, its HTTP client and Xet into one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from json import JSONDecodeError

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from builders.errors import InputError, summarize_error

TRANSIENT_HTTP_STATUSES = (408, 409, 412, 429, 500, 502, 503, 504)
# Xet raises ConnectionError for every HTTP error, with the status only in the message.
_XET_STATUS_PATTERN = re.compile(r"HTTP status \w+ error \((\d{3})")


@dataclass(frozen=True)
class HubFailure:
    """A failed Hub request, and whether and when to retry it."""

    description: str
    is_transient: bool = False
    status: int | None = None
    retry_after_seconds: int | None = None

    @classmethod
    def from_status(
        cls, status: int, server_message: str | None = None, retry_after_seconds: int | None = None
    ) -> HubFailure:
        """Return the failure for HTTP `status`, with `server_message` and `retry_after_seconds`."""
        detail = f" ({summarize_error(Exception(server_message))})" if server_message else ""
        is_transient = status in TRANSIENT_HTTP_STATUSES
        return cls(f"HTTP {status}{detail}", is_transient, status, retry_after_seconds)


def _parse_retry_after(status: int, headers: Mapping[str, str]) -> int | None:
    """Return the retry delay in seconds from `headers`, or None.

    Every response has a RateLimit header, but its reset time applies only if `status` is 429.
    """
    if (retry_after_header := headers.get("Retry-After", "")).isdecimal():
        return int(retry_after_header)
    reset_seconds = re.findall(r"\bt=(\d+)", headers.get("RateLimit", "")) if status == 429 else []
    return max(map(int, reset_seconds), default=None)


def find_hub_failure(error: BaseException | None) -> HubFailure | None:
    """Return the failed request in the `__cause__` chain of `error`, or None if there is none."""
    match error:
        case None:
            return None
        case HfHubHTTPError(response=response) | httpx.HTTPStatusError(response=response):
            server_message = getattr(error, "server_message", None)
            retry_after_seconds = _parse_retry_after(response.status_code, response.headers)
            return HubFailure.from_status(response.status_code, server_message, retry_after_seconds)
        case OfflineModeIsEnabled():
            return HubFailure("offline mode (HF_HUB_OFFLINE is set)")
        case ConnectionError() if status_match := _XET_STATUS_PATTERN.search(str(error)):
            return HubFailure.from_status(int(status_match[1]))
        case TimeoutError() | httpx.TimeoutException():
            return HubFailure("a timeout", is_transient=True)
        case ConnectionError() | httpx.TransportError():
            return HubFailure("no connection", is_transient=True)
        case JSONDecodeError():  # create_commit parses a proxy's HTML page before its status
            return HubFailure("a response that is not JSON", is_transient=True)
        # LocalEntryNotFoundError means that the request failed and the file is not cached.
        case LocalEntryNotFoundError() | httpx.RequestError():
            return find_hub_failure(error.__cause__) or HubFailure(summarize_error(error))
    # Match by class name, because the Hub client does not install hf_xet on every platform.
    match type(error).__name__:
        case "XetAuthenticationError":
            return HubFailure.from_status(401, str(error))
        case "XetObjectNotFoundError":
            return HubFailure.from_status(404, str(error))
    return find_hub_failure(error.__cause__)


@contextmanager
def convert_hub_errors(subject: str) -> Iterator[None]:
    """Convert a failed Hub request into an `InputError` whose message begins with `subject`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not (failure := find_hub_failure(error)):
            raise
        suggestion = "; try again later" if failure.is_transient else ""
        raise InputError(
            f"{subject}: a request to the Hub failed with {failure.description}{suggestion}"
        ) from error
