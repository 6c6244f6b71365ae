"""Values to and from the JSON of a manifest, exactly and without pickle.

What JSON lacks is an object with one member, whose name tells the type.
"""

import base64
import io
import math
import re
import struct
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array.distarray import Access, DistArray
from ...automatic.calls import Routes, by_operation
from ...automatic.operands import Operands
from ...dropin import generators
from ...numpy.random.generator import Generator

Node = Any
"""A part of a JSON document."""

LARGEST_PLAIN_ARRAY = 1 << 20
_GENERATORS: dict[str, type] = {
    "mpiarray": Generator,
    "numpy": np.random.Generator,
    "mpiarray.numpy": generators.Generator,
}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class Encoder:
    """Distributed arrays are left out of the nodes, and collected in `arrays` by file name."""

    def __init__(self, with_values: bool) -> None:
        self.arrays: dict[str, DistArray] = {}
        self._with_values = with_values

    def node(self, value: Any, name: str) -> Node:
        kind = type(value)  # a subclass would come back as something else
        if value is None or kind in (bool, int, str):
            return value
        if kind in (list, tuple):
            items = [self.node(item, f"{name}[{index}]") for index, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind is dict:
            pairs = [[self.node(k, name), self.node(v, f"{name}[{k!r}]")] for k, v in value.items()]
            return {"dict": pairs}
        if kind is DistArray:
            return self._distributed(value, name)
        if kind in _GENERATORS.values():
            return {"generator": self._generator(value, name)}
        return _leaf(value, name)

    def _distributed(self, array: DistArray, name: str) -> Node:
        if self._with_values and array.device == "meta":
            raise ValueError(f"cannot save {name}: a meta array has no values")
        if array._access is Access.SCALAR:
            if self._with_values and not array.has_values:
                raise ValueError(
                    f"cannot save {name}: only the ranks of its mesh know this scalar; "
                    "redistribute it to a mesh of all ranks"
                )
            return _leaf(array._value()[()], name) if self._with_values else None
        # The number keeps apart names that differ only in case, or in what is dropped.
        file = "-".join([str(len(self.arrays)), *re.findall(r"\w+", name[:60], re.ASCII)]) + ".npy"
        self.arrays[file] = array
        return {"automatic" if array._automatic else "array": file}

    def _generator(self, generator: Any, name: str) -> Node:
        bits = generator.bit_generator
        if not any(type(bits) is getattr(np.random, known) for known in _BIT_GENERATORS):
            raise TypeError(f"cannot save {name}: {type(bits).__name__} is not one of NumPy's")
        seed = bits.seed_seq.state if isinstance(bits.seed_seq, np.random.SeedSequence) else None
        return {
            "library": next(name for name, kind in _GENERATORS.items() if type(generator) is kind),
            "state": self.node(bits.state, name),
            "seed": self.node(seed, name),
        }


def _leaf(value: Any, name: str) -> Node:
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else {"float": struct.pack(">d", value).hex()}
    if kind is complex:
        return {"complex": [_leaf(value.real, name), _leaf(value.imag, name)]}
    if kind is bytes:
        return {"bytes": base64.b64encode(value).decode()}
    if kind is np.ndarray or isinstance(value, np.generic):
        return {"ndarray" if kind is np.ndarray else "scalar": _as_text(np.asarray(value), name)}
    raise TypeError(
        f"cannot save {name}, of type {kind.__name__}: a checkpoint holds arrays, numbers, "
        "strings, bytes, None, random generators, and plain lists, tuples and dicts of these"
    )


def _as_text(array: NDArray[Any], name: str) -> str:
    if array.dtype.hasobject:
        raise TypeError(f"cannot save {name}: the dtype {array.dtype} would need pickle")
    if array.nbytes > LARGEST_PLAIN_ARRAY:
        raise ValueError(
            f"cannot save {name}: a NumPy array may have {LARGEST_PLAIN_ARRAY} bytes, not "
            f"{array.nbytes}; make it a DistArray with asarray"
        )
    clean, file = np.zeros(array.shape, array.dtype), io.BytesIO()
    _copy_without_padding(clean, array)
    np.save(file, clean, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _copy_without_padding(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Padding is whatever was in memory, which would make equal values differ between ranks."""
    for field in source.dtype.names or ():
        _copy_without_padding(target[field], source[field])
    if source.dtype.names:
        return
    target[...] = source
    if source.dtype.char in "gG" and source.dtype.isnative and np.finfo("g").nmant == 63:
        for part in (target.real, target.imag) if source.dtype.kind == "c" else (target,):
            part[..., None].view(np.uint8)[..., 10:] = 0  # x86 uses 10 bytes


def without_seeds(members: dict[str, Node]) -> Node:
    """An `object_hook`. A generator whose state was set keeps an unused seed of its rank's own."""
    return {name: node for name, node in members.items() if name != "seed"}


def decoded(node: Node, load: Callable[..., DistArray], choices: Mapping[str, Any]) -> Any:
    """The value of `node`. `load` reads a file, and gets those of `choices` that are for it."""
    if isinstance(node, list):
        return [decoded(item, load, choices_for(choices, i)) for i, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if len(node) != 1 or not node.keys() <= {"array", "automatic", "tuple", "dict", *_LEAVES}:
        raise ValueError(f"it has a value of no known type, with members {list(node)}")
    ((tag, content),) = node.items()
    if tag == "array":
        return load(content, **choices)
    if tag == "automatic":
        return by_operation(Routes("load", load, load), Operands((content,), choices))
    if tag == "tuple":
        return tuple(decoded(content, load, choices))
    if tag == "dict":
        pairs = [(_plain(key), item) for key, item in content]
        return {key: decoded(item, load, choices_for(choices, key)) for key, item in pairs}
    return _LEAVES[tag](content)


def check_node(node: Node, files: Collection[str]) -> None:
    """Raise if `node` cannot be decoded, without reading any of the `files`."""

    def look_up(file: str) -> Any:
        if file not in files:
            raise ValueError(f"it does not list the file {file!r}")

    decoded(node, look_up, {})


def choices_for(choices: Mapping[str, Any], key: Any) -> dict[str, Any]:
    """A dict has a choice for each item, and any other choice holds for all."""
    return {what: c.get(key) if isinstance(c, Mapping) else c for what, c in choices.items()}


def check_choice(choice: Any, node: Node, name: str) -> None:
    """A misspelt name must not pass for one that was left out."""
    if not isinstance(choice, Mapping):
        return
    items = _items_of(node)
    for key, inner in choice.items():
        if key not in items:
            raise KeyError(f"{name} names {key!r}, but the checkpoint has {list(items)} there")
        check_choice(inner, items[key], f"{name}[{key!r}]")


def _items_of(node: Node) -> dict[Any, Node]:
    if isinstance(node, dict):
        if "dict" in node:
            return {_plain(key): item for key, item in node["dict"]}
        node = node.get("tuple")
    return dict(enumerate(node)) if isinstance(node, list) else {}


def _plain(node: Node) -> Any:
    def refuse(file: str) -> DistArray:
        raise ValueError(f"it has the array {file!r} where a plain value belongs")

    return decoded(node, refuse, {})


def _from_text(text: str) -> NDArray[Any]:
    file = io.BytesIO(base64.b64decode(text))
    return np.load(file, allow_pickle=False, max_header_size=len(text))


def _generator(members: Node) -> Any:
    state, seed = _plain(members["state"]), _plain(members["seed"])
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError(f"it has an unknown bit generator {state['bit_generator']!r}")
    bits = getattr(np.random, state["bit_generator"])(np.random.SeedSequence(**(seed or _NO_SEED)))
    bits.state = state
    return _GENERATORS.get(members["library"], np.random.Generator)(bits)


_NO_SEED: dict[str, Any] = {"entropy": 0}
_LEAVES: dict[str, Callable[[Node], Any]] = {
    "float": lambda digits: struct.unpack(">d", bytes.fromhex(digits))[0],
    "complex": lambda parts: complex(*_plain(parts)),
    "bytes": base64.b64decode,
    "ndarray": _from_text,
    "scalar": lambda text: _from_text(text)[()],
    "generator": _generator,
}
