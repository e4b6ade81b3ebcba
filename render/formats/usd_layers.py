"""USD's layers, composed in memory. Left to itself, USD would open any path that a layer names."""

import posixpath
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from render.formats.parts import library
from render.sources import read_all

LAYER_SUFFIXES = ".usd", ".usda", ".usdc"
ASSET = "asset:"  # marks the path of a texture, so that USD finds no such file
MAX_LAYERS = 1000


def usd(module: str) -> Any:
    """One of USD's modules, such as "Sdf"."""
    return library(f"pxr.{module}", "usd", "USD")


def layer_paths(file: IO[bytes]) -> list[str]:
    """The other layers that a layer names, as it writes them."""
    with _opener() as open_layer:
        return sorted(filter(None, open_layer(read_all(file)).GetCompositionAssetDependencies()))


@contextmanager
def stage_of(root: bytes, folder: str, read: Callable[[str], bytes]) -> Iterator[Any]:
    """The stage of a layer in `folder`. `read` gives other layers by their normalised paths."""
    layers: dict[str, Any] = {}

    def confine(layer: Any, folder: str) -> None:
        composed = set(layer.GetCompositionAssetDependencies())

        def rewrite(written: str) -> str:
            path = posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))
            if not written or written not in composed:
                return written and ASSET + path
            if path not in layers:
                if len(layers) == MAX_LAYERS:
                    raise ValueError(f"it has more than the limit of {MAX_LAYERS:,} layers")
                layers[path] = open_layer(read(path))
                waiting.append((layers[path], posixpath.dirname(path)))
            return layers[path].identifier

        def drop_clips(path: Any) -> None:  # they name files by a pattern
            if path.IsPrimPath() or path.IsPrimVariantSelectionPath():
                layer.GetPrimAtPath(path).ClearInfo("clips")

        layer.Traverse("/", drop_clips)
        for written in composed:
            rewrite(written)  # here, where its errors are still ours
        usd("UsdUtils").ModifyAssetPaths(layer, rewrite)

    with _opener() as open_layer:
        waiting = [(top := open_layer(root), folder)]
        while waiting:
            confine(*waiting.pop())
        stage = usd("Usd").Stage.Open(top)
        if stage.GetCompositionErrors():
            raise ValueError("it refers to parts that are missing")
        yield stage


@contextmanager
def _opener() -> Iterator[Callable[[bytes], Any]]:
    """A function from a file's content to its layer. USD's own complaints are not shown."""
    quiet = usd("UsdUtils").CoalescingDiagnosticDelegate()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        paths: list[Path] = []

        def open_layer(content: bytes) -> Any:
            if not content.startswith((b"#usda", b"PXR-USDC")):
                raise ValueError("it is no USD file, or refers to a layer that is none")
            paths.append(Path(folder, f"{len(paths)}.usd"))
            paths[-1].write_bytes(content)
            return usd("Sdf").Layer.OpenAsAnonymous(str(paths[-1]))

        try:
            yield open_layer
        except (usd("Tf").ErrorException, LookupError, TypeError, AttributeError) as error:
            raise ValueError("it is truncated, or not valid USD") from error
        finally:
            quiet.TakeUncoalescedDiagnostics()
