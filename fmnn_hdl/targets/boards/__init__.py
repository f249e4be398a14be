"""The boards' records, one a file."""

from importlib import import_module
from pkgutil import iter_modules

RECORDS = [import_module(f"{__name__}.{file.name}").RECORD for file in iter_modules(__path__)]
