"""Steps many cameras together, so that their calls to a network become one stacked call."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from beckon_backend.picture import Floats, Pixels

Result = TypeVar("Result")
MAX_BATCH = 64


class Call(NamedTuple):
    """What a task yields when it needs a network. It is sent back the network's outputs."""

    network: str
    batch: Pixels


Task: TypeAlias = Generator[Call, Sequence[Floats], Result]


class Networks(Protocol):
    def __call__(self, network: str, batch: Pixels) -> Sequence[Floats]: ...


def drive(tasks: Sequence[Task[Result]], networks: Networks) -> list[Result | Exception]:
    """Run tasks to their ends. A task that raises gets its exception, and disturbs no other."""
    results: dict[int, Result | Exception] = {}
    waiting: dict[tuple[str, tuple[int, ...]], list[tuple[int, Pixels]]] = defaultdict(list)

    def advance(index: int, outputs: Sequence[Floats] | None) -> None:
        try:
            call = next(tasks[index]) if outputs is None else tasks[index].send(outputs)
            waiting[call.network, call.batch.shape[1:]].append((index, call.batch))
        except StopIteration as stop:
            results[index] = stop.value
        except Exception as error:
            results[index] = error

    for index in range(len(tasks)):
        advance(index, None)
    while waiting:
        # The call with the fewest askers goes first, which lets the others gather more.
        key = min(waiting, key=lambda key: len(waiting[key]))
        askers = waiting.pop(key)
        stacked = np.concatenate([batch for _, batch in askers]) if askers[1:] else askers[0][1]
        try:
            outputs = in_parts(networks, key[0], stacked, MAX_BATCH)
        except Exception as error:
            results.update((index, error) for index, _ in askers)
            continue
        row = 0
        for index, batch in askers:
            advance(index, [output[row : row + len(batch)] for output in outputs])
            row += len(batch)
    return [results[index] for index in range(len(tasks))]


def in_parts(networks: Networks, network: str, batch: Pixels, most: int) -> Sequence[Floats]:
    if len(batch) <= most:
        return networks(network, batch)
    parts = [networks(network, batch[i : i + most]) for i in range(0, len(batch), most)]
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]
