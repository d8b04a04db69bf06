"""report.html in headless Chromium, with the network off."""

import shutil

import cv2
import numpy as np
import pytest
from cloud_files import write_xyz
from drivers import START, cloud, tf
from recordings import replay, write_bag

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.cli.main import main
from vfc_gpis_ros.cli.report.looks import CONTACT, LABELS, TRAJECTORY
from vfc_gpis_ros.cli.report.viewer import MAX_TRIANGLES
from vfc_gpis_ros.cli.results import Results
from vfc_gpis_ros.cli.writers import write_results
from vfc_gpis_ros.messages.wire import SECOND

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)></script><b>&amp;$title"
BALL, VIEW = sim.sphere(), sim.Camera(320, 240).render(sim.sphere(), sim.look_from(0.0))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def opened(browser):
    """Opens a folder's report. An error in it, or a request for anything else, fails the test."""
    page, faults = browser.new_page(offline=True, viewport={"width": 900, "height": 700}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url.endswith("/report.html") or faults.append(sent.url))

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def touched_ball(tmp_path_factory):
    """Seen from +x, with one contact there; its frame is a thousand kilometres from the world's."""
    surface, world = gpis.Surface(0.003), sim.pose((1e6, 0, 0))
    surface.add_depth(VIEW.depth, VIEW.camera_matrix, VIEW.world_from_camera)
    surface.add_contacts([[0.05, 0, 0]], [[1, 0, 0]])
    mesh = surface.mesh(closed=True)
    mesh = mesh._replace(vertices=mesh.vertices + world[:3, 3])
    folder = tmp_path_factory.mktemp("ball")
    write_results(folder, Results({"bag": "ball"}, mesh, surface, world))
    return folder


def canvas_of(page):
    """RGB, once what is due has been drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    png = np.frombuffer(page.locator("canvas").screenshot(), np.uint8)
    return cv2.imdecode(png, cv2.IMREAD_COLOR)[..., ::-1].astype(int)


def pixels_of(picture, colour):
    return np.argwhere(np.abs(picture - colour).max(2) < 30)


def warmth(picture):
    """Red less blue, over the mesh."""
    return (picture[..., 0] - picture[..., 2])[np.ptp(picture, axis=2) > 40].mean()


def drag(page, right, down):
    page.locator("canvas").hover()
    box = page.locator("canvas").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down)
    page.mouse.up()


def test_dragging_turns_the_sure_blue_side_to_the_unsure_red_one(opened, touched_ball):
    page = opened(touched_ball)
    seen = canvas_of(page)
    drag(page, -300, 0)
    assert warmth(seen) < -30 and warmth(canvas_of(page)) > 30
    page.locator("canvas").dblclick()
    assert np.array_equal(canvas_of(page)[10:-10, 10:-10], seen[10:-10, 10:-10])


def test_a_contact_shows_on_the_mesh_and_follows_the_pointer(opened, touched_ball):
    page = opened(touched_ball)
    before = pixels_of(canvas_of(page), CONTACT)
    drag(page, 40, -40)
    after = pixels_of(canvas_of(page), CONTACT)
    assert len(before) > 20 and len(after) > 20
    down, right = after.mean(0) - before.mean(0)
    assert right > 20 and down < -20


def test_the_wheel_zooms(opened, touched_ball):
    page = opened(touched_ball)
    near = (np.ptp(canvas_of(page), axis=2) > 40).sum()
    page.locator("canvas").dispatch_event("wheel", {"deltaY": 600})
    assert 0 < (np.ptp(canvas_of(page), axis=2) > 40).sum() < near / 3


def test_each_kind_of_label_has_a_switch(opened, touched_ball):
    page = opened(touched_ball)
    page.get_by_label("Mesh", exact=True).uncheck()
    for name, colour in LABELS.values():
        assert not len(pixels_of(canvas_of(page), colour))
        page.get_by_label(name).check()
        assert len(pixels_of(canvas_of(page), colour)) > 100


def test_a_large_mesh_is_thinned_and_a_lost_track_shows_as_a_gap(opened, tmp_path):
    side = 600
    x, y = np.indices((side, side)).reshape(2, -1) / 100
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = np.vstack([corner + np.array([0, 1, side]), corner + np.array([1, side + 1, side])])
    mesh = gpis.Mesh(np.column_stack([x, y, np.sin(x) / 5 + 3]), triangles, (1 + x) * 1e-6)
    path = [(k * SECOND, sim.pose((1 + k / 4, 3, 2))) for k in (0, 1, 2, 3, 12, 13, 14)]
    write_results(tmp_path, Results({"bag": "a"}, mesh, gpis.Surface(0.01), trajectory=path))
    assert len(triangles) > MAX_TRIANGLES and (tmp_path / "report.html").stat().st_size < 12e6
    page = opened(tmp_path)
    picture = canvas_of(page)
    assert (np.ptp(picture, axis=2) > 40).mean() > 0.1
    assert len(pixels_of(picture, TRAJECTORY)) > 30
    assert page.locator("svg path").last.get_attribute("d").count("M") == 2


def test_topics_frames_and_drops_are_shown_as_text(opened, tmp_path):
    topic, points = f"/{MARKUP}/points", VIEW.camera_points()
    records = [
        (START, "/tf_static", tf(VIEW.world_from_camera, parent=MARKUP, child="camera")),
        (START, topic, cloud(points, frame="camera")),
        (START + 1, topic, cloud(points, frame=f"lost{MARKUP}")),
    ]
    assert replay(write_bag(tmp_path / "<i>bag", records), tmp_path) == 0
    page = opened(tmp_path)
    row = page.locator("tr", has_text=topic).locator("td").all_inner_texts()
    assert row[:4] == ["gpis", topic, "2", "1"] and f"lost{MARKUP}" in row[4]
    assert MARKUP in page.locator("dd").all_inner_texts()
    assert page.locator("h1").inner_text() == "<i>bag"
    assert page.locator("img").count() == 0


def test_reconstruct_lists_its_files(opened, tmp_path):
    path = write_xyz(tmp_path / "ball.xyz", BALL.surface_points(2000))
    assert main(["reconstruct", str(path), "--out", str(tmp_path)]) == 0
    page = opened(tmp_path)
    assert page.locator("td").all_inner_texts()[1:] == ["an object", "2,000", "2,000", "none"]
    assert (np.ptp(canvas_of(page), axis=2) > 40).mean() > 0.1


def test_match_shows_its_overlay_and_layers(opened, tmp_path):
    source = np.random.default_rng(0).uniform(0, 500, (200, 2))
    table = np.hstack([source, source + np.array([8, -3])])
    np.savetxt(tmp_path / "a.csv", table, header="x y target_x target_y")
    assert main(["match", str(tmp_path / "a.csv"), "--out", str(tmp_path)]) == 0
    page = opened(tmp_path)
    assert page.locator("td").all_inner_texts() == ["0", "200", "8, -3"]
    assert page.locator("img").evaluate("picture => picture.naturalWidth") > 400
