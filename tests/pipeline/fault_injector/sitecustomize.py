"""Inject a fault at an exact file system mutation, so that a test's kill points are reproducible.

Python imports this module when its directory is on PYTHONPATH. FAULT_INJECTOR_CONFIG holds a JSON
object. The process of `step` counts its mutations under `work_directory` whose path contains
`path_substring`, and from the `mutation_number`-th on injects `fault`: "ENOSPC", "hang", or the
name of a signal for the run's supervisor. Each process that exits normally appends its step and
mutation count to `counts_path`.
"""

import atexit
import errno
import json
import os
import signal
import sys
import time

CONFIG = json.loads(os.environ["FAULT_INJECTOR_CONFIG"])
ARGUMENTS = sys.orig_argv[2 + ("-m" in sys.orig_argv[:2]) :]
STEP = ARGUMENTS[1] if ARGUMENTS[0] == "step" else ARGUMENTS[0]
CREATION_EVENTS = ("open", "os.mkdir", "os.symlink")
MUTATION_EVENTS = (*CREATION_EVENTS, "os.rename", "os.remove", "os.rmdir")
mutation_count = 0


def handle_audit_event(event, arguments):
    global mutation_count
    if event not in MUTATION_EVENTS:
        return
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    path = arguments[1 if event in ("os.rename", "os.symlink") else 0]
    if isinstance(path, int) or not os.path.abspath(path).startswith(CONFIG["work_directory"]):
        return
    mutation_count += CONFIG["path_substring"] in str(path)
    if CONFIG["step"] == STEP and mutation_count >= CONFIG["mutation_number"]:
        inject_fault(event, path)


def inject_fault(event, path):
    if CONFIG["fault"] == "ENOSPC":
        if event == "open" or (event in CREATION_EVENTS and not os.path.lexists(path)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return
    if CONFIG["fault"] == "hang":
        print(f"hanging in process {os.getpid()}", file=sys.stderr, flush=True)
    else:
        os.kill(int(os.environ["FAULT_INJECTOR_SUPERVISOR_PID"]), getattr(signal, CONFIG["fault"]))
    time.sleep(300)  # the supervisor's exit must terminate this process too


def write_mutation_count():
    with open(CONFIG["counts_path"], "a") as file:
        print(STEP, mutation_count, file=file)


if STEP == "recipe":
    os.environ["FAULT_INJECTOR_SUPERVISOR_PID"] = str(os.getpid())
if CONFIG["counts_path"]:
    atexit.register(write_mutation_count)
sys.addaudithook(handle_audit_event)
