"""A Sphinx extension that writes the API reference from `mpiarray.__all__` and the docstrings."""

import inspect
import re
import shutil
from collections import defaultdict
from functools import cache

import numpy as np
import numpy.typing
from sphinx.pycode import ModuleAnalyzer

import mpiarray as mpa
from mpiarray import sparse, special, xarray
from mpiarray._src.publishing import DEFINED_IN

FOLDER = "build/api"

# The title of each page, and the modules whose public names it has. A name from any other module
# goes to TOOLS, or to OTHERS if NumPy has it too.
TOOLS, OTHERS = "Tools beyond NumPy", "Other functions"
CHAPTERS = {
    "The array": "array.distarray",
    "Meshes and layouts": "comm.mesh layout",
    TOOLS: "diagnostics",
    "Creating arrays": "numpy.creation",
    "Views and joins": "numpy.manipulation",
    "Indexing and searching": "numpy.indexing numpy.searching",
    "Elementwise functions": "numpy.elementwise",
    "Reductions and statistics": "numpy.reductions",
    "Sorting and sets": "numpy.sorting",
    "Products": "numpy.linalg",
    "Differences and curves": "numpy.numerical",
    "Files and checkpoints": "io",
    OTHERS: "numpy.array_api numpy.attributes numpy.serial",
}
WITHOUT_CONSTRUCTOR = ("mpiarray.DistArray", "mpiarray.typing.")


def chapter_of(name):
    value = getattr(mpa, name)
    home = DEFINED_IN.get(value, value.__module__).removeprefix("mpiarray._src.") + "."
    for title, modules in CHAPTERS.items():
        if any(home.startswith(f"{module}.") for module in modules.split()):
            return title
    return OTHERS if hasattr(np, name) else TOOLS


def submodules(module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value) and value.__name__.startswith("mpiarray."):
            yield value
            yield from submodules(value)


def is_numpys(name):
    return getattr(mpa, name) is getattr(np, name, ...)


def entry(module, name):
    value = getattr(module, name)
    original = getattr(value, "__name__", name)
    if original != name and vars(module).get(original) is value:
        return f".. py:function:: {name}(...)\n\n   Another name for :py:obj:`{original}`."
    if any(value is getattr(source, name, None) for source in (np.linalg, np.typing)):
        return f".. py:class:: {name}\n\n   NumPy's own."
    if inspect.isclass(value) and issubclass(value, Exception):
        return f".. py:exception:: {name}\n\n   {value.__doc__}"
    if inspect.isclass(value):
        options = ":members:", ":undoc-members:", ":inherited-members: tuple"
        return "\n   ".join([f".. autoclass:: {name}", *options])
    if callable(value):
        return f".. autofunction:: {name}"
    text = " ".join(marked_up(value.__doc__, ()).split())
    return f".. py:data:: {name}\n\n   {text}"


def entries(module, names):
    """Classes come first."""
    names = sorted(names, key=lambda name: (not name[0].isupper(), name.lower()))
    return [entry(module, name) for name in names]


def ufunc_entry(name):
    ufunc = getattr(np, name)
    operands = "x" if ufunc.nin == 1 else ", ".join(f"x{i + 1}" for i in range(ufunc.nin))
    signature = f"{name}({operands}, /, out=None, *, layout=None, **kwargs)"
    return f".. py:function:: {signature}\n\n   ``numpy.{ufunc.__name__}``."


@cache
def pages():
    """For each title, the module that the page is about, and its paragraphs."""
    modules, chapters = (
        [*submodules(mpa), sparse, *submodules(sparse), special, xarray],
        defaultdict(list),
    )
    ufuncs = sorted(n for n in mpa.__all__ if isinstance(getattr(mpa, n), mpa.typing.Ufunc))
    for name in mpa.__all__:
        if not (name in ufuncs or is_numpys(name) or inspect.ismodule(getattr(mpa, name))):
            chapters[chapter_of(name)].append(name)
    found = {title: (mpa, entries(mpa, chapters[title])) for title in CHAPTERS}

    found["Ufuncs"] = mpa, ["Each is a :py:class:`.typing.Ufunc`.", *map(ufunc_entry, ufuncs)]
    for module in modules:
        names = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
        if names:
            introduction = marked_up(module.__doc__, ())
            found[module.__name__] = module, [introduction, *entries(module, names)]
    rest = sorted(filter(is_numpys, mpa.__all__), key=str.lower)
    listed = ", ".join(f"``{name}``" for name in rest)
    found["Names from NumPy"] = mpa, ["These are NumPy's own objects.", listed]
    return found


def page_names():
    return [f"{FOLDER}/{re.sub('[ .]', '-', title.lower())}" for title in pages()]


def write_pages(app):
    shutil.rmtree(app.srcdir / FOLDER, ignore_errors=True)
    (app.srcdir / FOLDER).mkdir(parents=True)
    for name, (title, (module, paragraphs)) in zip(page_names(), pages().items(), strict=True):
        head = [f"{title}\n{'=' * len(title)}", f".. py:currentmodule:: {module.__name__}"]
        (app.srcdir / f"{name}.rst").write_text("\n\n".join(head + paragraphs) + "\n", "utf-8")


class Shown(str):
    """A default value as a programmer would write it."""

    __repr__ = str.__str__


def readable(parameter):
    default = parameter.default
    if inspect.isclass(default):
        default = default if default is parameter.empty else Shown(default.__name__)
    elif default is ... or repr(default).startswith("<"):
        default = Shown("...")
    return parameter.replace(default=default, annotation=parameter.empty)


def forwarded_to(path):
    """The parameters of what a function hands its ``*args, **kwargs`` to, if that is known."""
    owner, _, name = path.rpartition(".")
    targets, skipped = {
        "mpiarray": (vars(np), 0),
        "mpiarray.DistArray": (vars(mpa), 1),
        "mpiarray.random": (vars(mpa.random.Generator), 1),
    }.get(owner, ({}, 0))
    try:
        return list(inspect.signature(targets[name]).parameters.values())[skipped:]
    except (KeyError, ValueError):  # older NumPys have no signatures for their C functions
        return None


def parameters_of(path, value):
    ours = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
    kinds = {p.kind for p in ours}
    forwards = {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD} <= kinds
    theirs = forwarded_to(path) if forwards else None
    if theirs is None:
        return ours
    added = {p.name: p for p in ours if p.kind is p.KEYWORD_ONLY}
    kept = [p for p in theirs if p.name not in (*added, "like")]
    return sorted([*kept, *added.values()], key=lambda p: p.kind)


def show_signature(app, what, path, value, options, signature, returns):
    if what == "class" and path.startswith(WITHOUT_CONSTRUCTOR):
        return "", None
    if what in ("class", "function", "method"):
        return str(inspect.Signature(list(map(readable, parameters_of(path, value))))), None
    return None


def marked_up(text, parameters):
    """A `name` in a docstring becomes a link, unless it is a parameter's."""

    def replace(match):
        code = match[1] or match[2]
        is_link = match[2] and re.fullmatch(r"[\w.]+", code) and code not in parameters
        return (f":py:obj:`{code}`" if is_link else f"``{code}``") + ("\\ " if match[3] else "")

    return re.sub(r"(?:``(.+?)``|`([^`]+)`)(?=(\w?))", replace, text, flags=re.DOTALL)


def show_docstring(app, what, path, value, options, lines):
    takes_arguments = what in ("class", "function", "method")
    names = [p.name for p in parameters_of(path, value)] if takes_arguments else []
    lines[:] = marked_up("\n".join(lines), names).split("\n")


def find_at_top(app, env, node, text):
    """Docstrings name what is in `mpiarray` and in `mpiarray.typing` without a prefix."""
    if node.get("refdomain") != "py":
        return None
    python = env.get_domain("py")
    for module in ("mpiarray", "mpiarray.typing"):
        target = f"{module}.{node['reftarget']}"
        if link := python.resolve_xref(env, node["refdoc"], app.builder, "obj", target, node, text):
            return link
    return None


def share_attribute_docstrings(app):
    """Sphinx looks for them in the source of a class's `__module__`, which is a public one."""
    for kind, home in DEFINED_IN.items():
        if inspect.isclass(kind):
            found = ModuleAnalyzer.for_module(home).find_attr_docs()
            own = {key: lines for key, lines in found.items() if key[0] == kind.__name__}
            ModuleAnalyzer.for_module(kind.__module__).find_attr_docs().update(own)


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("builder-inited", share_attribute_docstrings)
    app.connect("autodoc-process-signature", show_signature)
    app.connect("autodoc-process-docstring", show_docstring)
    app.connect("missing-reference", find_at_top)
