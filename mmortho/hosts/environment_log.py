"""Answers the error with which mmengine stops a run on Windows without Visual Studio.

It looks for a compiler only to write its name in the log.
"""

from collections.abc import Callable
from functools import wraps
from types import ModuleType


def tolerate_a_missing_compiler(runner: ModuleType) -> None:
    collect: Callable[[], dict] = runner.collect_env

    @wraps(collect)
    def collect_env() -> dict:
        try:
            return collect()
        except Exception as error:  # Each setuptools raises another class.
            return {"Not collected": f"{type(error).__name__}: {error}"}

    runner.collect_env = collect_env  # type: ignore[attr-defined]
