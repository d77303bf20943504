"""``segment serve`` as a process, and its routes."""

import io
import os
import pty
import re
import shutil
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import soundfile

from segment.io.tables import read_script
from tests.export.helpers import SYSTEMS, read_tokens
from tests.helpers import ENVIRONMENT, copy_directory, run_command, start_command, wait_until
from tests.serve.helpers import WORDS, Server

FORM_HEADERS = {"Content-Type": "application/x-www-form-urlencoded"}
urlopen = build_opener(ProxyHandler({})).open


def search_span(server, token, system=WORDS):
    body = urlencode({key: token[key] for key in ("recording", "start", "end")}).encode()
    return server.request_json(f"systems/{system}/search", body, headers=FORM_HEADERS)


@pytest.mark.parametrize("index", range(len(SYSTEMS)))
def test_concordance_lists_every_token_with_its_audio(server, index):
    class_id, _ = server.list_largest_classes(SYSTEMS[index])[0]
    names, paths = (read_script(server.recipe / "data" / each) for each in ("reco2name", "wav.scp"))
    rows = [row for row in read_tokens(server.recipe, SYSTEMS[index]) if row[3] == class_id]
    tokens = server.list_tokens(class_id, index)
    actual = sorted((token["recording"], token["start"], token["end"]) for token in tokens)
    assert actual == sorted((names[row[0]], *row[1:3]) for row in rows)
    examples = server.request_json(f"systems/{index}/examples?class={class_id}")[class_id]
    for span in tokens[-1], examples[-1]:
        clip = span["clip"]
        (path,) = (paths[key] for key, name in names.items() if name == span["recording"])
        expected = soundfile.read(server.recipe / path)[0][clip["first"] : clip["last"]]
        samples = soundfile.read(io.BytesIO(server.send_request(clip["sprite"])[1]))[0]
        assert np.corrcoef(samples[clip["offset"] :], expected)[0, 1] > 0.9999
    first_item, second_item, *_ = server.request_json(f"systems/{index}/queue", [])
    assert server.request_json(f"systems/{index}/queue", [first_item])[0] == second_item


def test_only_requests_with_the_token_host_and_origin_are_served(server):
    decision = {"action": "name", "classId": server.list_largest_classes()[0][0], "text": "x"}
    port = server.address.port
    assert server.address.hostname == "127.0.0.1"
    for prefix, headers in [
        ("/", {}),
        (server.address.path[:-2] + "/", {}),
        ("/%C3%A9/", {}),
        ("", {"Host": f"corpus.example:{port}"}),
        ("", {"Host": "localhost.corpus.example"}),
        ("", {"Origin": "http://corpus.example"}),
        ("", {"Origin": f"http://127.0.0.1:{port + 1}"}),
        ("", {"Origin": "null"}),
    ]:
        assert server.send_request(prefix + "status", None, headers)[0] == 403
        assert server.send_request(prefix + "systems/1/decisions", decision, headers)[0] == 403
    assert not server.read_state().entries
    tunnel_headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert server.send_request("status", None, tunnel_headers)[0] == 200
    for path in "page/index.html", "page/..%2Fapp.py", "page/../../run.sh", "exp/options.json":
        assert server.send_request(path)[0] == 404
    query = urlencode({"recording": server.recipe / "run.sh", "first": 0, "last": 9})
    assert "no recording" in server.request_json(f"sound?{query}", status=400)["error"]


def test_invalid_requests_get_a_message_and_store_nothing(server):
    class_id, _ = server.list_largest_classes()[0]
    token = server.list_tokens(class_id)[0]
    for action, fields, message in [
        ("name", {"classId": "99999", "text": "x"}, "no class 99999"),
        ("name", {"classId": class_id, "text": 201 * "x"}, "at most 200"),
        ("name", {"classId": class_id, "text": 5}, "must be a str"),
        ("merge", {"classId": class_id, "target": class_id}, "with itself"),
        ("confirm", {"tokens": [token | {"end": 1e4}], "target": "x"}, "is no span"),
        ("confirm", {"tokens": [token | {"start": "nan"}], "target": "x"}, "in seconds"),
        ("confirm", {"tokens": [], "target": "x"}, "0 tokens"),
        ("delete", {"classId": class_id}, "no action"),
    ]:
        assert message in server.send_decision(action, status=400, **fields)["error"]
    headers = {"Results-Version": "other"}
    assert (
        "Reload"
        in server.send_decision("reject", classId=class_id, status=409, headers=headers)["error"]
    )
    query = urlencode({"recording": token["recording"], "first": 0, "last": 10**9})
    assert "at most 600" in server.request_json(f"sound?{query}", status=400)["error"]
    assert server.request_json("steps")["total"] == 0


def test_decision_survives_a_kill_and_a_moved_directory(writable_recipe):
    with Server(writable_recipe) as server:
        class_id, size = server.list_largest_classes()[0]
        server.send_decision("name", classId=class_id, text="ngá")
        server.process.kill()
    with Server(writable_recipe.rename(writable_recipe.with_name("moved"))) as moved:
        assert moved.address.path != server.address.path
        assert moved.request_json(f"systems/{WORDS}/changes")[class_id]["name"] == "ngá"
        assert [token["text"] for token in moved.list_tokens(class_id)] == size * ["ngá"]


def test_search_covers_applied_recordings_and_their_hits_can_be_confirmed(
    server, special_character_corpus, tmp_path
):
    token = max(
        server.list_tokens(server.list_largest_classes()[0][0]), key=lambda t: t["end"] - t["start"]
    )
    shutil.copytree(
        special_character_corpus / token["recording"].split("/")[0], tmp_path / "new/zoe"
    )
    run_command(
        "segment",
        "apply",
        server.recipe,
        tmp_path / "new",
        tmp_path / "out",
        "--systems",
        "words",
        "--nj",
        1,
    )
    server.request_json("status")
    result = search_span(server, token)
    title = "out: zoe/" + token["recording"].split("/")[1]
    hit = next(hit for hit in result["hits"][:3] if hit["recording"] == title)
    assert hit["start"] == pytest.approx(token["start"], abs=0.06) and not result["notes"]
    class_id = server.send_decision("confirm", tokens=[hit], target="found")["classId"]
    (confirmed,) = server.list_tokens(class_id)
    assert confirmed["recording"] == title
    assert server.send_request(confirmed["clip"]["sprite"])[0] == 200
    assert search_span(server, confirmed)["hits"][0]["recording"] == token["recording"]


def test_system_without_learned_features_can_be_searched(session_recipe, tmp_path):
    with Server(copy_directory(session_recipe, tmp_path / "work")) as server:
        token = server.list_tokens(server.list_largest_classes("eskmeans")[0][0])[0]
        scores = [hit["score"] for hit in search_span(server, token)["hits"]]
        assert len(scores) > 10 and scores == sorted(scores, reverse=True) and scores[0] > 0.3


def test_terminal_opens_the_browser_with_an_address_that_works_once(server, tmp_path):
    (script := tmp_path / "browser").write_text(
        f'#!/bin/sh\necho "$1" >{tmp_path}/a && mv {tmp_path}/a {tmp_path}/url\n'
    )
    script.chmod(0o755)
    controller, terminal = pty.openpty()
    environment = ENVIRONMENT | {"BROWSER": str(script)}
    with start_command(
        "segment", "serve", server.recipe, stdout=terminal, env=environment
    ) as process:
        try:
            wait_until((tmp_path / "url").exists)
            printed_url = re.search(r"http\S+", os.read(controller, 4096).decode())[0]
            launch_url = (tmp_path / "url").read_text().strip()
            assert urlsplit(printed_url).path[1:-1] not in launch_url
            assert urlopen(launch_url).url == printed_url
            with pytest.raises(HTTPError, match="403"):
                urlopen(launch_url)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_unusable_directory_or_port_is_refused(server, tmp_path):
    assert "no trained system" in run_command("segment", "serve", tmp_path, status=2)
    output = run_command("segment", "serve", server.recipe, "--port", server.address.port, status=2)
    assert "choose another" in output
