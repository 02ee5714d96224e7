"""`popart.getLogger`, on Python's `logging`. The C library's own log follows IPUEMU_LOG."""

import logging

from ipuemu._device import choose

_LEVELS = {
    "TRACE": logging.DEBUG,
    "DEBUG": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "ERR": logging.ERROR,
    "CRITICAL": logging.CRITICAL,
    "OFF": logging.CRITICAL + 1,
}


class Logger:
    def __init__(self, name: str) -> None:
        self._logger = logging.getLogger("popart" if name == "all" else f"popart.{name}")
        self.trace = self.debug = self._logger.debug
        self.info = self._logger.info
        self.warn = self._logger.warning
        self.error = self._logger.error
        self.critical = self._logger.critical

    def setLevel(self, level: str) -> None:
        self._logger.setLevel(choose("the level", level.upper(), _LEVELS))


def getLogger(name: str = "all") -> Logger:
    return Logger(name)
