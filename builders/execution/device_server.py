"""A server process that owns a GPU and its models, and serves requests from the CPU workers.

All queued requests for one method of one model run as one batch, so batches span recordings.
"""

import pickle
import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, cast

import cloudpickle

from builders.cache.storage import compute_fingerprint
from builders.errors import InputError, ModelError, summarize_error
from builders.inference.inference_cache import LazyModel
from builders.speech.runtime.devices import initialize_device

LOAD_METHOD, CALL_METHOD = "load", "call"  # handled by the server itself, not by a model


def _write_message(file: IO[bytes], value: object) -> None:
    """Pickle `value` into `file`, which transfers large arrays without holding the GIL."""
    file.seek(0)
    pickle.dump(value, file, protocol=5)
    file.flush()


def _read_message(file: IO[bytes]) -> Any:
    file.seek(0)
    return pickle.load(file)


@dataclass(frozen=True)
class _Request:
    model_key: str
    method: str
    items: list[Any]
    future: Future[list[Any]] = field(default_factory=Future)


class DeviceServer:
    """Runs batched model requests on the device `device_name`, in background threads."""

    def __init__(self, device_name: str) -> None:
        initialize_device(device_name)
        self.device_name, auth_key = device_name, secrets.token_bytes()
        self.listener = Listener(authkey=auth_key, backlog=256)
        self.client = DeviceClient(self.listener.address, auth_key)
        self.models: dict[str, Any] = {}
        self.pending_requests: list[_Request] = []
        self.condition, self.is_open = threading.Condition(), True
        self.threads = [
            threading.Thread(target=target, daemon=True)
            for target in (self._accept_connections, self._process_requests)
        ]
        for thread in self.threads:
            thread.start()

    def get_client(self) -> DeviceClient:
        """Return the picklable client through which workers send requests."""
        return self.client

    def close(self) -> None:
        """Stop the server threads and release the models."""
        with self.condition:
            self.is_open = False
            self.condition.notify()
        with suppress(EOFError, OSError):  # unblock accept(), unless a worker just did
            Client(self.client.address, authkey=self.client.auth_key).close()
        for thread in self.threads:
            thread.join()
        self.models.clear()

    def _accept_connections(self) -> None:
        while self.is_open:
            with suppress(AuthenticationError, EOFError, OSError):
                connection = self.listener.accept()
                threading.Thread(
                    target=self._handle_connection, args=(connection,), daemon=True
                ).start()
        self.listener.close()

    def _handle_connection(self, connection: Connection) -> None:
        with (
            connection,
            suppress(EOFError, OSError),
            Path(connection.recv()).open("r+b", 0) as file,
        ):
            connection.send_bytes(b"")
            while connection.recv_bytes() == b"":
                request = _Request(*_read_message(file))
                with self.condition:
                    self.pending_requests.append(request)
                    self.condition.notify()
                error = request.future.exception()
                _write_message(
                    file, _to_picklable_error(error) if error else request.future.result()
                )
                connection.send_bytes(b"")

    def _process_requests(self) -> None:
        while True:
            with self.condition:
                self.condition.wait_for(lambda: self.pending_requests or not self.is_open)
                if not self.is_open:
                    return
                batch_key = self.pending_requests[0].model_key, self.pending_requests[0].method
                batch = [
                    request
                    for request in self.pending_requests
                    if (request.model_key, request.method) == batch_key
                ]
                self.pending_requests = [
                    request
                    for request in self.pending_requests
                    if (request.model_key, request.method) != batch_key
                ]
            self._run_batch(batch)

    def _run_batch(self, batch: Sequence[_Request]) -> None:
        try:
            items = [item for request in batch for item in request.items]
            results = iter(self._invoke_method(batch[0].model_key, batch[0].method, items))
            responses = [[next(results) for _ in request.items] for request in batch]
        except Exception as error:
            if len(batch) == 1:
                batch[0].future.set_exception(error)
            else:  # retry separately, so that only the request with the invalid item fails
                for request in batch:
                    self._run_batch([request])
        else:
            for request, response in zip(batch, responses, strict=True):
                request.future.set_result(response)

    def _invoke_method(self, model_key: str, method: str, items: list[Any]) -> list[Any]:
        if method == CALL_METHOD:
            return [pickle.loads(pickled_function)(self.device_name) for pickled_function in items]
        if method == LOAD_METHOD:
            if model_key not in self.models:
                self.models[model_key] = pickle.loads(items[0])(self.device_name)
            return [None] * len(items)
        return list(getattr(self.models[model_key], method)(items))


def _to_picklable_error(error: BaseException) -> BaseException:
    """Return `error` or a picklable substitute, since a library's exception may not pickle."""
    return error if isinstance(error, InputError) else RuntimeError(summarize_error(error))


@dataclass
class DeviceClient:
    """A `Device` that forwards a worker's requests to a `DeviceServer`."""

    address: Any
    auth_key: bytes
    channel: tuple[Connection, IO[bytes]] | None = None

    def _get_channel(self) -> tuple[Connection, IO[bytes]]:
        if not self.channel:
            connection = Client(self.address, authkey=self.auth_key)
            with NamedTemporaryFile(delete=False) as message_file:
                connection.send(message_file.name)
            self.channel = connection, Path(message_file.name).open("r+b", 0)  # noqa: SIM115
            connection.recv_bytes()
            with suppress(OSError):  # Windows cannot remove an open file
                Path(message_file.name).unlink()
        return self.channel

    def send_request(self, model_key: str, method: str, items: Sequence[Any]) -> list[Any]:
        """Run `method` of the model `model_key` on `items`; return one result per item."""
        try:
            connection, file = self._get_channel()
            _write_message(file, (model_key, method, list(items)))
            connection.send_bytes(b"")
            connection.recv_bytes()
        except (EOFError, ConnectionError, FileNotFoundError) as error:
            raise ModelError.from_fatal_error(
                RuntimeError("the GPU server process exited")
            ) from error
        if isinstance(response := _read_message(file), BaseException):
            raise response
        return cast(list[Any], response)

    def call_function[Result](self, function: Callable[[str], Result]) -> Result:
        """Return `function(device_name)`, evaluated in the server process."""
        return cast(Result, self.send_request("", CALL_METHOD, [cloudpickle.dumps(function)])[0])

    def create_lazy_model[Model](
        self, identity: dict[str, str], load: Callable[[str], Model]
    ) -> LazyModel[Model]:
        """Return a proxy with cache `identity`; the server calls `load` on first use."""
        return LazyModel(
            identity, lambda: cast(Model, _ModelProxy(self, compute_fingerprint(identity), load))
        )


class _ModelProxy:
    """Proxy for a model whose methods each take a sequence and return one result per item."""

    def __init__(self, client: DeviceClient, model_key: str, load: Callable[[str], object]) -> None:
        self.send_request = partial(client.send_request, model_key)
        self.send_request(LOAD_METHOD, [cloudpickle.dumps(load)])

    def __getattr__(self, method: str) -> Callable[[Sequence[Any]], list[Any]]:
        return partial(self.send_request, method)
