"""Noticing whether a run needs a product that does not fit the copy's source.

Each of the product's files is a link to a file that no language can load, and that file's time of
access shows whether the run read it. Tools that index a whole project, such as jest, skip links.
"""

import os
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from impanel.tools.sandbox.borrowing import free_place
from impanel.tools.sandbox.products import Product
from impanel.tools.sandbox.view import View

_CONTENT = "<<< this file was built from other code than this tree's\n"


class StandIns:
    def __init__(self, view: View, products: Iterable[Product]) -> None:
        """Put links in the place of each product, unless something has built it by now."""
        self._worktree = view.worktree
        self._folder = view.scratch / "stand-ins"
        self._targets: dict[Path, Product] = {}
        self._records_reads = True
        for number, product in enumerate(it for it in products if not self.is_built(it)):
            for path in product.files:
                if place := free_place(view.worktree, path):
                    place.symlink_to(
                        target := self._folder / f"{number}{PurePosixPath(path).suffix}"
                    )
                    self._targets[target] = product

    def is_built(self, product: Product) -> bool:
        places = (self._worktree / path for path in product.files)
        return any(place.is_file() and not place.is_symlink() for place in places)

    def prepare(self) -> None:
        """Write the files that the links lead to, before a run."""
        if not self._targets:
            return
        self._folder.mkdir()
        for file in (trial := self._folder / "trial", *self._targets):
            file.write_text(_CONTENT)
            os.utime(file, (0, 0))
        trial.read_bytes()
        self._records_reads = _was_used(trial)

    def needed(self, *, passed: bool, but: Collection[Product]) -> Product | None:
        """A product that the run used. Where reads leave no trace, any failure may be a use."""
        unknown = not (self._records_reads or passed)
        used = (it for file, it in self._targets.items() if unknown or _was_used(file))
        return next((product for product in used if product not in but), None)

    def written(self) -> list[Product]:
        """The products that the run tried to build, by writing through their links."""
        there = {file: it for file, it in self._targets.items() if os.access(file, os.F_OK)}
        return [product for file, product in there.items() if file.lstat().st_mtime]

    def unlink(self, product: Product) -> None:
        """Make room for a build of the product."""
        for place in (self._worktree / path for path in product.files):
            if place.is_symlink() and place.readlink() in self._targets:
                place.unlink()

    def forget(self, product: Product) -> None:
        self._targets = {file: it for file, it in self._targets.items() if it is not product}


def _was_used(file: Path) -> bool:
    try:
        found = file.lstat()
    except OSError:
        return True
    return bool(found.st_atime or found.st_mtime)
