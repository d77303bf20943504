"""Messages on the terminal and in an experiment's logs."""

import logging
import resource
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from segment.core.errors import Failure
from segment.core.progress import add_log_prefix

log = logging.getLogger("segment")

_INTERRUPTED_STATUS, _BROKEN_PIPE_STATUS = 130, 141


class _TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = add_log_prefix(record.getMessage())
        if record.levelno >= logging.WARNING:
            return f"{'  ' * (record.levelno == logging.WARNING)}{record.levelname.lower()}: {text}"
        return text if text.startswith("Stage") else f"  {text}"


class _FileFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        heading = f"{self.formatTime(record, '%F %T')} {record.levelname}"
        return f"{heading} {add_log_prefix(record.getMessage())}"


def add_log_file(path: Path) -> None:
    """From now on, also append every message to `path`."""
    path.parent.mkdir(exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_FileFormatter())
    log.addHandler(handler)


def run_with_error_reporting(command: Callable[[], int | None]) -> int:
    """Run `command`, turn whatever stops it into a message, and return the exit status."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    terminal.setFormatter(_TerminalFormatter())
    log.handlers, log.propagate = [terminal], False
    log.setLevel(logging.DEBUG)
    logging.raiseExceptions = False  # a full disk is reported once, by the write that matters
    exit_status, start_time = Failure.exit_status, time.monotonic()
    try:
        exit_status = command() or 0
        _log_resource_usage(start_time)
        return exit_status
    except KeyboardInterrupt:
        return _INTERRUPTED_STATUS
    except BrokenPipeError:
        return _BROKEN_PIPE_STATUS
    except Failure as error:
        message, exit_status = str(error), error.exit_status
    except OSError as error:
        message = f"{error.filename or 'cannot continue'}: {error.strerror or error}"
    except MemoryError:
        message = "out of memory; use a smaller --nj, or ask the cluster for more"
    except Exception as error:
        if len(log.handlers) == 1:  # there is no log file to keep the traceback
            raise
        log.debug("%s", traceback.format_exc())
        message = _describe_unexpected_error(error)
    log.error("%s", message)
    for handler in log.handlers:
        if isinstance(handler, logging.FileHandler):
            with suppress(OSError):
                print(f"The log is {handler.baseFilename}", file=sys.stderr)
    return exit_status


def _describe_unexpected_error(error: Exception) -> str:
    from segment.pipeline.plugins import locate_plugin_error

    cause = f"{type(error).__name__}: {error}"
    if location := locate_plugin_error(error):
        return f"{location}: {cause} (in a plug-in; the log has the traceback)"
    return f"{cause} (a fault in segment; please report it with the log)"


def _log_resource_usage(start_time: float) -> None:
    """End a step's log with its time and memory, which is what to request from a scheduler."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    megabytes = max(usage.ru_maxrss for usage in usages) / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    log.debug(
        "accounting: %.2f s, %.2f s of CPU, %.0f MB",
        time.monotonic() - start_time,
        cpu_seconds,
        megabytes,
    )
