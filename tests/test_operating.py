"""Faults, monitoring and changes of pack, with the real Triton, HAProxy and Prometheus."""

import json
import re
import shutil
import subprocess
from itertools import pairwise

import pytest
import yaml

import clips
from beckon import Client, ServerFullError
from beckon.venue.journal import Query, records
from beckon_backend.pack import Pack
from beckon_loadtest import rig
from beckon_loadtest.drills import abuse, chaos, soak
from serving import ROOT, eventually, need

pytestmark = pytest.mark.realtime
DEPLOY = ROOT / "deploy"
BLANK = clips.FIGURE.frame(0)
# As Triton names them, after nv_gpu_.
GPU_METRICS = {
    "utilization",
    "memory_total_bytes",
    "memory_used_bytes",
    "power_usage",
    "power_limit",
}


def test_cameras_outlast_a_kill_and_a_drain_and_spread_to_a_new_server(server):
    need("haproxy")
    verdicts = list(chaos.drill(DEPLOY, ["kill", "add", "drain"]))
    assert len(verdicts) == 3
    for verdict in verdicts:
        assert "0 outside it, 0 repeated" in verdict.found, verdict
    assert sorted(re.findall(r"\d", verdicts[1].found.partition("now have")[2])) == ["2", "3", "3"]


def test_malformed_requests_and_floods_crash_nothing_and_change_no_event(server):
    need("haproxy")
    verdicts = list(abuse.drill(DEPLOY, requests=2000, flood_s=1))
    assert len(verdicts) == 4
    for verdict in verdicts:
        assert re.match(r"0 crashes; .*; 0 of \d+ events changed", verdict.found), verdict
        assert "unanswered" not in verdict.found


def test_a_short_soak_has_no_crash(server):
    need("haproxy")
    stays_up, *_ = soak.drill(DEPLOY, 8)
    assert stays_up.has_passed, stays_up


def test_a_hung_stub_makes_the_server_unready_until_it_is_replaced(server, tmp_path):
    with rig.Server(tmp_path / "log", "--instances=2", "--log=json") as own:
        (stub := own.stubs()[1]).suspend()
        eventually(lambda: rig.fetch(f"{own.status_url}/ready").status_code == 503)
        eventually(lambda: rig.fetch(f"{own.status_url}/ready").is_success)
        assert not stub.is_running()
        assert rig.figures(own.metrics_url, "beckon_server_restarts_total") == {"": 1}
    lines = [json.loads(line) for line in own.said().splitlines()]
    warnings = " ".join(line["message"] for line in lines if line["level"] == "warning")
    # A probe that lands on that stub fails before its heartbeat is missed.
    assert re.search(r"being replaced: .*(it has hung|is not healthy)", warnings)


def test_a_full_server_is_passed_over_and_two_refuse_by_name(server, tmp_path):
    need("haproxy")
    with (
        rig.Server(tmp_path / "a.log", "--max-cameras=1") as small,
        rig.Server(tmp_path / "b.log", "--max-cameras=3", "--instances=1") as large,
        rig.haproxy(tmp_path, DEPLOY, [small, large], None) as proxy,
        Client(proxy.address) as client,
    ):
        *admitted, refused = (client.camera(name) for name in "abcde")
        for camera in admitted:
            camera.send(BLANK)
        assert [
            rig.figures(own.metrics_url, "beckon_live_cameras")[""] for own in (small, large)
        ] == [1, 3]
        eventually(
            lambda: all(
                rig.fetch(f"{own.status_url}/accepting").status_code == 404
                for own in (small, large)
            )
        )
        for _ in range(2):  # by the second, the proxy has noticed
            with pytest.raises(ServerFullError, match="'e'"):
                refused.send(BLANK)
        assert "no server available" in proxy.said()
        for camera in admitted:
            camera.close()


def test_a_running_server_takes_a_new_pack_refuses_a_bad_one_and_goes_back(server, peace, tmp_path):
    for name in ("old", "new", "bad"):
        shutil.copytree(Pack.open().folder, tmp_path / name)
    manifest = (tmp_path / "new/manifest.json").read_text()
    renamed = re.sub(r'"peace"(?!:)', '"victory"', manifest)
    (tmp_path / "new/manifest.json").write_text(renamed)
    (tmp_path / "bad/classifier.onnx").write_text("not a network")

    def point_at(name):
        (tmp_path / "next").symlink_to(name)
        (tmp_path / "next").replace(tmp_path / "live")

    def events():
        return [record.event for record in records(tmp_path / "venue.journal", Query())]

    def wait_for(gesture):
        before = len(events())
        eventually(lambda: gesture in clips.names(events()[before:]))

    point_at("old")
    with (
        rig.Server(tmp_path / "log", "--instances=1", f"--pack={tmp_path / 'live'}") as own,
        rig.Gateway(tmp_path, {"cameras": {"door": str(peace)}, "server": own.address}),
    ):
        point_at("new")
        wait_for("victory")
        point_at("bad")
        eventually(lambda: "refused" in own.said() and "classifier.onnx" in own.said())
        shutil.rmtree(tmp_path / "new")
        own.stubs()[0].kill()  # its replacement must not need the folder
        eventually(lambda: rig.figures(own.metrics_url, "beckon_server_restarts_total")[""])
        wait_for("victory")
        point_at("old")
        wait_for("peace")
    assert all(later.time_s > earlier.time_s for earlier, later in pairwise(events()))


def queries():
    for file in sorted((DEPLOY / "grafana/dashboards").glob("*.json")):
        board = json.loads(file.read_text())
        yield from (target["expr"] for panel in board["panels"] for target in panel["targets"])
        for variable in board["templating"]["list"]:
            if asked := re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]):
                yield f'{asked[1]}{{{asked[2]}!=""}}'


def test_every_panel_has_data_and_a_stopped_camera_fires_its_alert(server, peace, tmp_path):
    promtool = need("prometheus", "promtool")
    shutil.copy(peace, doomed := tmp_path / "doomed.mp4")
    cameras, outputs = {"door": str(peace), "doomed": str(doomed)}, {"log": {"type": "jsonl"}}
    with (
        rig.Server(tmp_path / "server.log", "--instances=1") as own,
        rig.Gateway(
            tmp_path, {"cameras": cameras, "outputs": outputs, "server": own.address}
        ) as gateway,
    ):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        for job, address in zip(
            config["scrape_configs"], (own.status_url[7:], gateway.address), strict=True
        ):
            job.pop("dns_sd_configs", None)
            job["static_configs"] = [{"targets": [address]}]
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        rules = (DEPLOY / "prometheus/rules.yml").read_text()
        (tmp_path / "rules.yml").write_text(
            rules.replace("for: 1m", "for: 3s")
        )  # promtool tests the wait
        port = rig.free_port()
        command = [need("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

        def answer(query):
            for name, value in (
                ("$__rate_interval", "10s"),
                ("$camera", "door"),
                ("$server", ".*"),
            ):
                query = query.replace(name, value)
            response = rig.fetch(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query})
            assert response.status_code in (200, 503), response.text
            found = response.json()["data"]["result"] if response.is_success else []
            return [own["metric"] for own in found if own["value"][1] != "NaN"]

        with rig.Program(
            [*command, f"--web.listen-address=127.0.0.1:{port}"], port, tmp_path / "prometheus.log"
        ):
            gateway.wait_for_cameras(2)
            doomed.unlink()
            assert len([*queries()]) > 40
            for query in queries():
                if on_gpu := re.findall(r"nv_gpu_(\w+)", query):
                    assert (set(on_gpu) <= GPU_METRICS, answer(query)) == (True, [])
                else:
                    eventually(lambda: answer(query), query)  # noqa: B023
            down = 'ALERTS{alertname="BeckonCameraDown", alertstate="firing"}'
            eventually(lambda: [alert["camera"] for alert in answer(down)] == ["doomed"])
            known = rig.fetch(own.metrics_url).text + rig.fetch(gateway.metrics_url).text
    assert all(f"\n{name}" in known for name in re.findall(r"(?<![:\w])beckon_\w+", rules))
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert [
        name
        for name in re.findall(r"# TYPE beckon_(?:gateway_)?(\w+)", known)
        if f"{name}`" not in manual
    ] == []
    ours = "".join(re.findall(r"(?m)^(?:# \w+ )?beckon_.*\n", known))
    assert (
        subprocess.run(
            [promtool, "check", "metrics"], input=ours, text=True, check=False
        ).returncode
        == 0
    )
