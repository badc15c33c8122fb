"""Arrays in and arrays out, through a daemon of the script's own."""

import difflib
import math
import select
import warnings
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .copying import copy_into
from .messages import Description
from .private_daemon import PrivateDaemon

TOP_KEYS = ("devices", "cpu_threads", "device_memory", "watchdog")
PRODUCT_KEYS = ("overlap", "precision", "engine")
FORMATS = {"i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "c8", "c16"}


@dataclass
class Call:
    """One array on its way."""

    samples: int
    is_one_frame: bool
    results_left: int | None
    """None if it is a segment of its own, whose end tells when it is done."""
    is_wanted: bool = True
    parts: list[NDArray[Any]] = field(default_factory=list)
    failure: str | None = None


class Pipeline:
    """Runs `stages` on arrays. It is for one thread at a time.

    Further keywords are the configuration's: `overlap`, `precision`, `sample_rate`, `channels`,
    `devices`, and so on. Integers keep their values, and double precision follows from the dtype.
    """

    def __init__(
        self, frame: int | Sequence[int], dtype: DTypeLike, stages: Sequence[Any] | str, **keys: Any
    ) -> None:
        self.frame = tuple(np.atleast_1d(frame).tolist())
        self.dtype = np.dtype(dtype).newbyteorder("=")
        if self.dtype.str[1:] not in FORMATS:
            raise TypeError(
                f"a Pipeline takes integers of up to 32 bits and floats, not {self.dtype}"
            )
        _refuse_slips(stages, keys)
        self._frame_samples = math.prod(self.frame)
        top = {key: keys.pop(key) for key in TOP_KEYS if key in keys}
        product = {key: keys.pop(key) for key in PRODUCT_KEYS if key in keys}
        self._channels = _channel_sizes(keys.get("channels", 1))
        self._daemon = PrivateDaemon(
            top | {"shutdown_timeout": "100ms"},
            self._input_keys("overlap" in product) | keys,
            {"frame": self.frame, "stages": stages, "precision": self._precision()} | product,
        )
        self._close = weakref.finalize(self, _close, self._daemon)
        self._producer, self._results = self._daemon.producer, self._daemon.results
        self.description = Description.parse(self._results.receive(None).message)
        """The axes and the unit of one result."""
        # If each frame makes a result by itself, arrays need no segments, and can share a task.
        # The first array shows whether it does.
        self._is_frame_by_frame = self._shares_segment = False
        self._poll = select.poll()
        for end in (self._producer, self._results):
            self._poll.register(end.socket, select.POLLIN)
        self._running: deque[Call] = deque()
        self._done: deque[Call] = deque()
        self._empty: weakref.ref[NDArray[np.uint8]] | None = None
        self._is_mapping = False

    def __call__(self, array: ArrayLike) -> NDArray[Any]:
        """One frame gives one result. Longer arrays give theirs along a new first axis."""
        (result,) = self.map([array])
        return result

    def map(self, arrays: Iterable[ArrayLike]) -> Iterator[NDArray[Any]]:
        """As calling it with each, but uploads, transforms and downloads overlap."""
        if not self._close.alive:
            raise ValueError("the Pipeline is closed")
        if self._is_mapping:
            raise RuntimeError(
                "this Pipeline is in use, by another thread or by a map that is not finished"
            )
        self._is_mapping = True
        try:
            for array in arrays:
                yield from self._send(np.asarray(array))
                # The next array may come from `empty`, which cannot yield while it waits.
                yield from self._wait_for_room(self._frame_samples)
            self._end_shared_segment()
            while self._running:
                self._hear(None)
                yield from self._finished()
            self._daemon.read_log()
        except (EOFError, ConnectionError) as error:
            if not self._daemon.is_ending():
                raise
            raise self._daemon.failure() from error
        finally:
            self._is_mapping = False
            self._done.clear()
            for call in self._running:
                call.is_wanted = False

    def empty(self) -> NDArray[Any]:
        """An array for one frame that already lies in the ring, and so is not copied.

        Give it to the Pipeline next, and only once. While it waits, others are ordinary arrays.
        """
        shape = (*self._channels, *self.frame)
        if self._waiting_empty() is not None or self._frame_samples > self._producer.most_samples:
            return np.empty(shape, self.dtype)
        if self._producer.granule not in (1, self._frame_samples):
            return np.empty(shape, self.dtype)
        while self._producer.room < self._frame_samples:
            self._producer.ask(self._frame_samples)
            self._hear(None)
        memory = self._producer.next_bytes(self._frame_samples)
        self._empty = weakref.ref(memory)
        return self._as_channels(memory).reshape(shape)

    def close(self) -> None:
        """Stops the daemon. Results stay valid."""
        self._close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _precision(self) -> str:
        return "double" if self.dtype in (np.float64, np.complex128) else "single"

    def _input_keys(self, overlaps: bool) -> dict[str, Any]:
        kind, bits = self.dtype.kind, 8 * self.dtype.itemsize
        name = f"cf{bits // 2}" if kind == "c" else f"r{kind}{bits}"
        frame_bytes = math.prod(self._channels) * self._frame_samples * self.dtype.itemsize
        # Very large frames are given a ring by the daemon, which knows what memory there is.
        keys = {"format": name, "counts": kind in "iu", "unit": "1"}
        if self._channels and not overlaps and self._frame_samples <= 1 << 26:
            keys["planar"] = self._frame_samples
        return keys | (
            {"buffer": max(4 * frame_bytes, 128 << 20)} if frame_bytes <= 1 << 30 else {}
        )

    def _waiting_empty(self) -> NDArray[np.uint8] | None:
        return self._empty() if self._empty is not None else None

    def _as_channels(self, memory: NDArray[np.uint8]) -> NDArray[Any]:
        """Some of the ring, as [channels, granules, samples of a granule]."""
        values = memory.view(self.dtype)
        return values.reshape(-1, math.prod(self._channels), self._producer.granule).swapaxes(0, 1)

    def _check(self, array: NDArray[Any]) -> int:
        """Returns its number of samples in each channel."""
        rule: Any = "safe" if self.dtype.kind in "iu" else "same_kind"
        if not np.can_cast(array.dtype, self.dtype, rule):
            raise TypeError(f"the Pipeline takes {self.dtype}, and {array.dtype} does not fit that")
        own, rank = array.shape[len(self._channels) :], len(self.frame)
        is_signal = len(own) == rank == 1 and own[0] >= self._frame_samples
        is_frames = own[-rank:] == self.frame and len(own) <= rank + 1 and array.size > 0
        if array.shape[: len(self._channels)] != self._channels or not (is_signal or is_frames):
            hint = "; channels come first, and the Pipeline needs their number, as in channels=3"
            raise ValueError(
                f"the Pipeline takes the shape {(*self._channels, *self.frame)}, "
                f"or more frames in each channel, and not {array.shape}"
                + (hint if array.ndim > rank else "")
            )
        if math.prod(own) % self._producer.granule:
            raise ValueError(
                f"{math.prod(own)} samples are not a whole number of frames; "
                "for any length, make the Pipeline with planar=1"
            )
        return math.prod(own)

    def _is_in_place(self, array: NDArray[Any], samples: int) -> bool:
        waiting = self._waiting_empty()
        if waiting is None:
            if np.may_share_memory(array, self._producer.ring):
                raise ValueError("an array from empty() can be given only once")
            return False
        own = self._as_channels(waiting).reshape(*self._channels, *self.frame)
        if array.__array_interface__ != own.__array_interface__ or samples != self._frame_samples:
            raise ValueError("the array from empty() has to be given next, as it is, or deleted")
        self._empty = None
        array.flags.writeable = False
        return True

    def _send(self, array: NDArray[Any]) -> Iterator[NDArray[Any]]:
        samples, producer = self._check(array), self._producer
        is_in_place = self._is_in_place(array, samples)
        frames, rest = divmod(samples, self._frame_samples)
        counted = frames if self._is_frame_by_frame and rest == 0 else None
        self._running.append(
            Call(samples, array.shape[len(self._channels) :] == self.frame, counted)
        )
        values = array.reshape(math.prod(self._channels), -1, producer.granule)
        step = max(
            1, min(producer.most_samples, (64 << 20) // producer.sample_bytes) // producer.granule
        )
        sent = 0
        try:
            while sent < samples:
                part = values[:, sent // producer.granule :][:, : None if is_in_place else step]
                count = part.shape[1] * producer.granule
                if not is_in_place:
                    yield from self._wait_for_room(count)
                    copy_into(self._as_channels(producer.next_bytes(count)), part)
                producer.commit(count)
                sent += count
        finally:
            if sent == 0:
                self._running.pop()
            elif counted is None or sent < samples:
                self._running[-1].results_left = None
                producer.end_segment()
            if sent > 0:
                self._shares_segment = counted is not None and sent == samples

    def _end_shared_segment(self) -> None:
        """Only the end of a segment tells of the NaNs among its samples."""
        if self._shares_segment:
            self._shares_segment = False
            self._running.append(Call(0, False, None, is_wanted=False))
            self._producer.end_segment()

    def _wait_for_room(self, samples: int) -> Iterator[NDArray[Any]]:
        samples = min(samples, self._producer.most_samples)
        while self._hear(0) or self._done or self._producer.room < samples:
            yield from self._finished()
            if self._producer.room < samples:
                self._producer.ask(samples)
                self._hear(None)

    def _hear(self, timeout: float | None) -> bool:
        """Takes one message, or an answer about room. False if there is none."""
        ready = dict(self._poll.poll(timeout))
        if self._producer.socket.fileno() in ready:
            self._producer.hear()
        if self._results.socket.fileno() in ready:
            message, payload, _ = self._results.receive(None)
            self._take(message, payload)
        return bool(ready)

    def _take(self, message: dict[str, Any], payload: Any) -> None:
        kind = message["type"]
        if kind == "end":
            self._done.append(call := self._running.popleft())
            if count := message.get("non_finite_samples"):
                warnings.warn(
                    f"spectrad: {count} samples were NaN or infinite, and were read as 0",
                    stacklevel=5,
                )
            size, description = self._frame_samples, self.description
            self._is_frame_by_frame |= (
                description.hop == description.samples_per_result == size
                and sum(map(len, call.parts)) * size == call.samples
            )
        if kind == "data":
            shape = self.description.shape[0 if self.description.channel_axes else 1 :]
            results = payload.view(self.description.dtype).reshape(message["count"], *shape)
            self._share_out(len(results), results)
        if kind == "gap":
            self._share_out(max(1, message["samples"] // self._frame_samples), None)

    def _share_out(self, count: int, results: NDArray[Any] | None) -> None:
        """Gives so many results to the calls that wait for them. None stands for failed ones."""
        done = 0
        while done < count:
            call = self._running[0]
            own = min(count - done, call.results_left or count)
            if results is None:
                call.failure = "the array keeps killing spectrad's workers, and was given up"
            elif call.is_wanted:
                call.parts.append(results[done : done + own])
            done += own
            if call.results_left is not None:
                call.results_left -= own
                if call.results_left == 0:
                    self._done.append(self._running.popleft())

    def _finished(self) -> Iterator[NDArray[Any]]:
        while self._done:
            if self._done[0].is_wanted:
                yield self._result_of(self._done.popleft())
            else:
                self._done.popleft()

    def _result_of(self, call: Call) -> NDArray[Any]:
        if call.failure or not call.parts:
            self._daemon.read_log()
            raise RuntimeError(call.failure or "the array is too short for one result")
        results = call.parts[0] if len(call.parts) == 1 else np.concatenate(call.parts)
        results.flags.writeable = False
        takes_all = self.description.samples_per_result is None
        return (
            results[0, ...] if len(results) == 1 and (call.is_one_frame or takes_all) else results
        )


def _refuse_slips(stages: Sequence[Any] | str, keys: dict[str, Any]) -> None:
    """The daemon would refuse these too, but with advice for YAML."""
    for stage in [stages] if isinstance(stages, str) else stages:
        if isinstance(stage, tuple | list) or (isinstance(stage, str) and ":" in stage):
            raise TypeError(
                f'a stage is a name or a dict, such as {{"average": 10}}, and not {stage!r}'
            )
    for key in keys.keys() - {*TOP_KEYS, *PRODUCT_KEYS}:
        if meant := difflib.get_close_matches(key, TOP_KEYS + PRODUCT_KEYS, 1, 0.8):
            raise TypeError(f"unknown keyword {key!r}; did you mean {meant[0]!r}?")


def _channel_sizes(channels: Any) -> tuple[int, ...]:
    """The axes that an array has before the frame's. One plain channel has none."""
    if isinstance(channels, int):
        return (channels,) if channels > 1 else ()
    entries = [channels] if isinstance(channels, dict) else channels
    return tuple(size for entry in entries for size in entry.values())


def _close(daemon: PrivateDaemon) -> None:
    if daemon.is_own():
        daemon.stop()
    daemon.producer.socket.close()
    daemon.results.close(may_be_overwritten=False)
