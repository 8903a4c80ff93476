"""One cache of the pages of files, shared by many processes. See bufpool-python(7)."""

from ._native import File, PageView, Pool, attach, create, remove
from ._native import __version__ as __version__

__all__ = ["File", "PageView", "Pool", "attach", "create", "remove"]
