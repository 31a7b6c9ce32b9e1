"""The console in Chromium, whose fake camera shows Grace."""

import contextlib
import io
import os
import shutil
import sqlite3

import pytest
from playwright.sync_api import expect, sync_playwright

import revoca
from revoca.ledger.attempts import FREE_FAILURES
from tests.portraits import room, view

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed"),
]

WEBCAM, PHONE = (640, 480), {"width": 360, "height": 740}
PAGE = 50  # rows
HOSTILE = "<img src=x onerror=alert(1)><b>\u202eעדה " + "W" * 120

# Runs before the page's own scripts.
WATCH = """
window.violations = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective));
window.tracks = [];
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await open(wanted);
  tracks.push(...stream.getTracks());
  return stream;
};
"""


def jpeg(picture):
    picture.save(content := io.BytesIO(), "JPEG", quality=90)
    return content.getvalue()


class Console:
    """The page, as somebody finds their way around it: by roles and labels."""

    def __init__(self, page):
        self.page = page

    def sign_in(self, key):
        self.page.get_by_label("API key").fill(key)
        self.press("Sign in")

    def go_to(self, screen):
        self.page.get_by_role("link", name=screen).click()
        expect(self.page.get_by_role("heading", name=screen)).to_be_focused()

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def confirm(self, label):
        self.page.get_by_role("dialog").get_by_role("button", name=label).click()

    def name(self, subject):
        self.page.get_by_label("Name", exact=True).fill(subject)

    def choose(self, label, files):
        """`files` gives each one's bytes by its name."""
        with self.page.expect_file_chooser() as chooser:
            self.press(label)
        chooser.value.set_files(
            [{"name": name, "mimeType": "image/jpeg", "buffer": content} for name, content in files.items()]
        )

    def says(self, text):
        expect(self.page.get_by_role("status").get_by_text(text, exact=True)).to_be_visible()

    def row(self, text):
        return self.page.get_by_role("listitem").filter(has_text=text)

    def camera_is_on(self):
        return self.page.evaluate("tracks.some((track) => track.readyState === 'live')")

    def fits_the_width(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    camera = tmp_path_factory.mktemp("camera") / "grace.mjpeg"
    camera.write_bytes(jpeg(room(WEBCAM, ("grace", 400, (0.5, 0.5)))))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    with sync_playwright() as playwright:
        expect.set_options(timeout=20_000)
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def run(face_models, tmp_path):
    return revoca.init(tmp_path / "door", models=face_models)


@pytest.fixture
def key(run):
    return run.api_key("desk", "admin")


@pytest.fixture
def server(run, key, serve):
    return serve(run.path)


@pytest.fixture
def console(browser, server, key):
    """On a phone's screen. Whatever a test does, the page must obey its policy and keep the key to itself."""
    with browser.new_context(viewport=PHONE, permissions=["camera"]) as context:
        context.add_init_script(WATCH)
        page, addresses, errors = context.new_page(), [], []
        page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        yield Console(page)
        assert errors == page.evaluate("violations") == []
        assert all(
            address.startswith(server.url) and key not in address for address in [*addresses, page.url]
        )
        assert context.storage_state(indexed_db=True) == {"cookies": [], "origins": []}
        assert page.evaluate("sessionStorage.length") == 0 and key not in page.content()


def test_the_camera_enrols_and_verifies_somebody_until_they_are_revoked(console, run, key):
    console.sign_in(key)
    console.name("grace")
    console.press("Start the camera")
    for count in (1, 2):
        console.press("Take a picture")
        console.says(f"{count} of {count} good")
    assert console.camera_is_on() and console.fits_the_width()
    console.page.get_by_role("button", name="Enrol").dblclick()
    console.says("Enrolled grace")

    console.go_to("Try the door")
    assert not console.camera_is_on()
    console.press("Start the camera")
    console.press("Take a picture")
    console.says("This is grace.")
    console.name("grace")
    console.press("Take a picture")
    console.says("Accepted")

    console.go_to("People")
    console.press("Revoke grace")
    console.confirm("Cancel")
    assert run.subjects() == ["grace"]
    console.press("Revoke grace")
    console.confirm("Revoke")
    console.says("Revoked grace")
    console.press("Refresh")
    console.says("Nobody is enrolled.")

    console.go_to("Try the door")
    console.name("grace")
    console.press("Start the camera")
    console.press("Take a picture")
    console.says("Not accepted")
    assert [(event.action, event.result) for event in run.events() if event.subject] == [
        ("enroll", "done"),
        ("identify", "accepted"),
        ("verify", "accepted"),
        ("revoke", "done"),
        ("verify", "no_match"),
    ]

    run.revoke_api_key("desk")
    console.press("Take a picture")
    console.says("Signed out")
    assert not console.camera_is_on() and "grace" not in console.page.content()


def test_files_get_advice_and_a_hostile_name_stays_text(console, run, key):
    page, good = console.page, {f"{number}.jpg": jpeg(view("eileen", number)) for number in (1, 2)}
    console.sign_in(key)
    console.name(HOSTILE)
    console.choose("Choose files", {**good, '0 "notes".jpg': b"no picture", "wall.jpg": jpeg(room(WEBCAM))})
    console.says("2 of 4 good")
    expect(console.row("notes")).to_contain_text("not an image")
    expect(console.row("wall.jpg")).to_contain_text("Take it again")
    console.press("Remove wall.jpg")
    console.says("2 of 3 good")
    console.press("Enrol")
    console.press("Enrol without it")
    console.says(f"Enrolled {HOSTILE}")
    assert run.subjects() == [HOSTILE] and console.fits_the_width()

    console.name("eileen")
    console.choose("Choose files", good)
    console.press("Enrol")
    console.says("Already enrolled under another name")
    console.name(HOSTILE)
    expect(page.get_by_role("button", name="Enrol anyway")).to_be_hidden()
    page.get_by_label("holds their own token").check()
    console.press("Enrol")
    console.press("Re-issue the template")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    token = download.value.path().read_bytes()
    console.confirm("I have saved it")
    console.says(f"Re-issued {HOSTILE}")
    assert token.decode().strip() not in page.content()

    console.go_to("Try the door")
    console.name(HOSTILE)
    page.get_by_text("This person holds a token").click()
    console.choose("Read its file", {"revoca.token": token})
    expect(page.get_by_label("Token", exact=True)).not_to_be_empty()
    console.choose("Choose a file", {"3.jpg": jpeg(view("eileen", 3))})
    console.says("Accepted")
    assert console.fits_the_width()

    for screen in ("Events", "People"):
        console.go_to(screen)
        expect(console.row(HOSTILE).first).to_be_visible()
        assert console.fits_the_width() and not page.locator("main img, main b").count()
    console.press(f"Forget {HOSTILE}")
    console.confirm("Forget")
    console.says(f"Forgot {HOSTILE}")
    console.go_to("Events")
    expect(console.row("Forget a forgotten person")).to_be_visible()
    assert "onerror" not in page.content()


def test_the_keyboard_alone_signs_in_finds_and_unlocks(console, run, server, key):
    page, keyboard, door_key = console.page, console.page.keyboard, run.api_key("entrance", "door")
    for name in ("eileen", "grace"):
        server.client(key).post("enroll", subject=name, images=jpeg(view(name, 2))).raise_for_status()
    for _ in range(FREE_FAILURES):
        server.client(door_key).post("verify", subject="grace", image=jpeg(view("eileen", 3)))

    def reach(role, name, step="Tab"):
        target = page.get_by_role(role, name=name, exact=True)
        expect(target).to_be_visible()
        for _ in range(12):
            keyboard.press(step)
            if target.evaluate("(element) => element.matches(':focus-visible')"):
                return
        pytest.fail(f"{step} does not reach {name}")

    def enter(text):
        expect(page.get_by_label("API key")).to_be_focused()
        keyboard.insert_text(text)
        keyboard.press("Enter")

    enter("wrong")
    console.says("This key is wrong or was revoked.")
    enter(door_key)
    expect(page.get_by_role("link")).to_have_text(["Try the door"])
    reach("textbox", "Name")
    keyboard.type("grace")
    reach("button", "Start the camera")
    keyboard.press("Enter")
    expect(page.get_by_role("button", name="Take a picture")).to_be_enabled()
    keyboard.press("Enter")
    console.says("Locked")
    reach("button", "Sign out", "Shift+Tab")
    keyboard.press("Enter")
    assert not console.camera_is_on() and "grace" not in page.content()

    enter(key)
    reach("link", "People", "Shift+Tab")
    keyboard.press("Enter")
    expect(page.get_by_role("listitem")).to_have_count(2)
    reach("searchbox", "Find by name")
    keyboard.type("GRA")
    expect(page.get_by_role("listitem")).to_contain_text([f"{FREE_FAILURES} failed tries"])
    expect(console.row("eileen")).to_be_hidden()
    reach("button", "Unlock grace")
    keyboard.press("Enter")
    console.says("Unlocked grace")
    expect(console.row("failed tries")).to_be_hidden()
    assert (
        server.client(door_key)
        .post("verify", subject="grace", image=jpeg(view("grace", 3)))
        .json()["accepted"]
    )


def test_a_late_search_is_ignored_and_events_come_in_pages_with_their_doubts(console, run, key):
    page, held = console.page, []
    for name in ("eileen", "grace"):
        run.enroll(name, [view(name, 2)])
    for _ in range(PAGE):
        run.unlock("grace")
    with contextlib.closing(sqlite3.connect(run.path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("DELETE FROM revoca_events WHERE number = 20")
        ledger.execute("UPDATE revoca_events SET value = x'7300' WHERE number = 30")

    console.sign_in(key)
    page.route("**/v1/subjects?search=&*", lambda route: held.append(route))
    console.go_to("People")
    page.get_by_label("Find by name").fill("grace")
    expect(console.row("grace")).to_be_visible()
    with page.expect_request_finished():
        held.pop().continue_()
    console.press("Revoke grace")
    expect(page.locator("li")).to_have_count(1)
    console.confirm("Cancel")

    console.go_to("Events")
    expect(console.row("#20")).to_contain_text("Missing")
    expect(console.row("#30")).to_contain_text("Damaged")
    console.press("Show more")
    numbers = [f"#{event.number}" for event in run.events()]
    expect(page.locator("li .number")).to_have_text(numbers[::-1])
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()
