"""The docs say what the code does."""

import ast
import re
import runpy
from pathlib import Path

from vfc_gpis_ros.messages import clouds, compressed, tf
from vfc_gpis_ros.pipelines import inbox
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.surface import requests
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.vfc.pairs import MAX_MATCHES

ROOT = Path(__file__).parents[2]
TROUBLESHOOTING = (ROOT / "docs/troubleshooting.md").read_text()
NAMES = {each.name for kind in (SurfaceSettings, MotionSettings) for each in kind.describe()}


def test_the_parameter_tables_are_up_to_date():
    page = (ROOT / "docs/parameters.md").read_text()
    written = runpy.run_path(str(ROOT / "tools/update-parameters"))["page"]()
    assert page == written, "Run tools/update-parameters."
    assert set(re.findall(r"^\| `(\w+)`", page, re.MULTILINE)) == NAMES


def test_every_reason_for_a_drop_has_its_row():
    files = (ROOT / "vfc_gpis_ros").rglob("*.py")
    calls = [
        n for f in files for n in ast.walk(ast.parse(f.read_text())) if isinstance(n, ast.Call)
    ]
    raised = [
        call for call in calls if re.search(r"\b(Unusable|NotYet|problem)$", ast.unparse(call.func))
    ]
    reasons = {call.args[0].value for call in raised if isinstance(call.args[0], ast.Constant)}
    assert len(reasons) > 20
    assert [reason for reason in reasons if f"\n| {reason} |" not in TROUBLESHOOTING] == []


def test_the_fixes_name_real_parameters_and_the_limits_are_the_codes():
    assert set(re.findall(r"`([a-z_]+)`", TROUBLESHOOTING)) - {"code", "lag"} <= NAMES
    limits = clouds.MAX_POINTS, compressed.MAX_PIXELS, requests.MAX_QUERY_POINTS, MAX_MATCHES
    for limit in *limits, tf.MAX_FRAMES, inbox.MAX_MESSAGE_BYTES // 2**20:
        assert f"| {limit:,}" in TROUBLESHOOTING
