"""Two real servers on one vault, under load, and with things that die."""

import contextlib
import io
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests

import revoca
from tests.servers import PASSWORD
from tests.synthetic_vectors import npy, samples

pytestmark = pytest.mark.slow


@pytest.fixture
def place(request, vectors):
    if getattr(request, "param", None) == "folder":
        return vectors.path
    revoca.copy(vectors.path, address := request.getfixturevalue("postgres").new_database())
    return address


@pytest.fixture
def pair(place, serve):
    """Each server, with an admin's client."""
    key = revoca.load(place).api_key("admin", "admin")
    return [(server, server.client(key)) for server in (serve(place), serve(place))]


on_both_vaults = pytest.mark.parametrize("place", ["postgres", "folder"], indirect=True)


def test_a_change_on_one_server_holds_on_the_others_next_request(place, pair):
    (_, first), (_, second) = pair
    for number in range(5):
        one, other = (first, second)[:: (-1) ** number]
        assert one.post("enroll", subject="ada", images=npy(102, 4, 0)).status_code == 201
        assert other.post("verify", subject="ada", image=npy(102)).json()["accepted"]
        assert other.post("identify", image=npy(102)).json()["subject"] == "ada"
        assert one.post("revoke", subject="ada").status_code == 200
        assert not other.post("verify", subject="ada", image=npy(102)).json()["accepted"]
        assert other.post("identify", image=npy(102)).json()["subject"] is None
    revoca.load(place).revoke_api_key("admin")
    assert [client.get("run").status_code for client in (first, second)] == [401, 401]


@on_both_vaults
def test_200_parallel_guesses_get_no_more_tries_than_200_in_turn(place, pair):
    def guess(subject, number):
        return pair[number % 2][1].post("verify", subject=subject, image=npy(2)).status_code

    assert Counter(guess("p1", number) for number in range(200)) == {200: 5, 429: 195}
    for subject in ("p3", "nobody"):
        with ThreadPoolExecutor(200) as pool:
            assert Counter(pool.map(guess, [subject] * 200, range(200))) == {200: 5, 429: 195}
    events = list(revoca.load(place).events())
    assert {event.status for event in events} == {"authentic"}
    assert Counter(event.result for event in events if event.subject == "p3") == {
        "done": 1,
        "no_match": 5,
        "locked": 195,
    }


class Crowd:
    """Enrols, revokes and claims through every server, and remembers what was acknowledged."""

    def __init__(self, clients):
        self.enrolled, self.revoked, self.in_doubt, self.let_in = set(), set(), set(), []
        self.statuses, self._numbers = Counter(), itertools.count(1000)
        self._stop, self._pool = threading.Event(), ThreadPoolExecutor(2 * len(clients))
        self._jobs = [self._pool.submit(self._work, client) for client in clients * 2]

    def wait_for(self, status, more=30):
        wanted, deadline = self.statuses[status] + more, time.monotonic() + 60
        while self.statuses[status] < wanted:
            assert time.monotonic() < deadline, self.statuses
            time.sleep(0.01)

    def close(self):
        self._stop.set()
        for job in self._jobs:
            job.result()

    def _work(self, client):
        def post(call, **fields):
            with contextlib.suppress(requests.RequestException):
                reply = client.post(call, **fields)
                self.statuses[reply.status_code] += 1
                return reply if reply.ok else None
            time.sleep(0.05)
            return None

        while not self._stop.is_set():
            name = f"n{(number := next(self._numbers))}"
            if not post("enroll", subject=name, images=npy(number, 4, 0), allow_duplicate="true"):
                self.in_doubt.add(name)
                continue
            wrong = opposite(number)
            if number % 2:
                self.enrolled.add(name)
            elif post("revoke", subject=name):
                self.revoked.add(name)
                wrong = npy(number, first=0)
            else:
                self.in_doubt.add(name)
            if reply := post("verify", subject=name, image=wrong):
                self.let_in.append((name, reply.json()["accepted"]))

    def assert_nothing_was_lost(self, run):
        subjects = {name for name in run.subjects() if name.startswith("n")}
        assert self.enrolled and self.revoked and subjects - self.in_doubt == self.enrolled
        assert not any(accepted for _, accepted in self.let_in)
        events = list(run.events())
        assert {event.status for event in events} == {"authentic"}
        done = {(event.action, event.subject) for event in events}
        assert {("verify", name) for name, _ in self.let_in} <= done
        assert {n for a, n in done if a == "enroll"} - {n for a, n in done if a == "revoke"} == {
            *run.subjects()
        }


def opposite(number):
    """A probe that no template of this person comes near."""
    np.save(buffer := io.BytesIO(), -samples(number, 1))
    return buffer.getvalue()


@on_both_vaults
def test_killing_a_server_under_load_loses_nothing_and_lets_nobody_in(place, pair, tmp_path):
    with contextlib.closing(Crowd([client for _, client in pair])) as crowd:
        crowd.wait_for(201)
        revoca.copy(place, tmp_path / "backup")
        pair[0][0].process.kill()
        crowd.wait_for(201)
    crowd.assert_nothing_was_lost(revoca.load(place))
    assert set(crowd.statuses) == {200, 201}

    backup = revoca.load(tmp_path / "backup")  # which was made in the midst of it
    done = [(event.action, event.subject, event.status) for event in backup.events()]
    enrolled, revoked = ({name for action, name, _ in done if action == one} for one in ("enroll", "revoke"))
    assert enrolled - revoked == set(backup.subjects()) and {one[2] for one in done} == {"authentic"}


def test_a_crash_of_the_database_under_load_loses_nothing_and_lets_nobody_in(place, pair, postgres):
    with contextlib.closing(Crowd([client for _, client in pair])) as crowd:
        crowd.wait_for(201)
        postgres.crash()
        try:
            crowd.wait_for(503)
            for server, client in pair:
                assert client.post("verify", subject="p1", image=npy(1)).status_code == 503
                assert requests.get(f"{server.url}healthz").status_code == 503
        finally:
            postgres.start()
        crowd.wait_for(201)
    crowd.assert_nothing_was_lost(revoca.load(place))
    assert set(crowd.statuses) == {200, 201, 503}
    for server, client in pair:
        assert client.post("verify", subject="p1", image=npy(1)).json()["accepted"]
        assert "postgresql://revoca@" in server.log() and PASSWORD not in server.log()
