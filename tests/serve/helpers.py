"""Starting ``segment serve``, and calling it as its pages do."""

import json
import subprocess
import time
from collections import Counter
from http.client import HTTPConnection
from urllib.parse import urlsplit

from segment.decisions.store import DecisionStore
from tests.export.helpers import read_tokens
from tests.helpers import assert_no_internal_error, start_command, wait_until

WORDS = 1  # the index of the system


class Server:
    """A server of `recipe`, which ends with the context."""

    def __init__(self, recipe, *options, **popen_options):
        self.recipe = recipe
        self.process = start_command(
            "segment", "serve", recipe, *options, stderr=subprocess.PIPE, **popen_options
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.address = urlsplit(self.url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert_no_internal_error(self.process.communicate()[1])

    def send_request(self, path, body=None, headers=None):
        """Return the status and the content. A relative `path` follows the token, and a `body` is posted."""
        if not isinstance(body, bytes | None):
            body, headers = (
                json.dumps(body).encode(),
                {"Content-Type": "application/json"} | (headers or {}),
            )
        connection = HTTPConnection(self.address.netloc, timeout=120)
        target = path if path.startswith("/") else self.address.path + path
        connection.request("GET" if body is None else "POST", target, body, headers or {})
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response.status, content

    def request_json(self, path, body=None, *, status=200, headers=None):
        actual_status, content = self.send_request(path, body, headers)
        assert actual_status == status, content
        return json.loads(content)

    def send_decision(self, action, *, system=WORDS, status=200, headers=None, **fields):
        body = {"action": action, **fields}
        return self.request_json(
            f"systems/{system}/decisions", body, status=status, headers=headers
        )

    def list_tokens(self, class_id, system=WORDS):
        """Return all tokens of a class, from all pages of its concordance."""
        tokens = []
        for page_number in range(1, 1000):
            page = self.request_json(f"systems/{system}/classes/{class_id}?page={page_number}")
            if len(tokens := tokens + page["tokens"]) >= page["total"]:
                break
        return tokens

    def wait_for_status(self, condition):
        return wait_until(lambda: condition(self.request_json("status")) or time.sleep(0.1))

    def read_state(self):
        return DecisionStore(self.recipe / "decisions.sqlite").read_state()[0]

    def list_largest_classes(self, system="words"):
        """Return the (id, size) of the classes in a system's classes.txt, the largest first."""
        return Counter(row[3] for row in read_tokens(self.recipe, system)).most_common()
