"""Builds the module against the installed libbufpool, which pkg-config finds."""

import shlex
import subprocess
import sys
from glob import glob

from setuptools import Extension, setup

LIBRARY = "bufpool >= 1.1.0"


def pkg_config(option: str) -> list[str]:
    try:
        return shlex.split(subprocess.check_output(["pkg-config", option, LIBRARY], text=True))
    except (OSError, subprocess.CalledProcessError):
        sys.exit(f"pkg-config finds no {LIBRARY}: install both, and set PKG_CONFIG_PATH if need be")


setup(
    ext_modules=[
        Extension(
            "bufpool._native",
            sorted(glob("*.c")),
            depends=["native.h"],
            extra_compile_args=["-fvisibility=hidden", *pkg_config("--cflags")],
            extra_link_args=pkg_config("--libs"),
            runtime_library_dirs=[flag.removeprefix("-L") for flag in pkg_config("--libs-only-L")],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
