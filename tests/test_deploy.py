"""What is in deploy/, checked by each file's own tools. None of it is run here."""

import json
import os
import re
import subprocess
import sys

import kubernetes_validate
import pytest
import yaml
from typer.main import get_command

from beckon.cli import app
from beckon.venue.reading import VenueFile
from serving import ROOT, beckon, need

DEPLOY = ROOT / "deploy"
VENUE = {"cameras": {"door": {"url": "rtsp://10.0.0.7/live", "rotation": 90, "mirrored": True}}}
EVERYTHING = {
    "server": {
        "gpus": 1,
        "autoscaling": {"enabled": True},
        "pack": {"claim": "packs", "path": "a"},
    },
    "gateway": {"replicas": 3, "secret": "cameras", "journal": {"storageClass": "fast"}},
    "monitoring": {"enabled": True, "labels": {"release": "prometheus"}},
    "venue": VENUE,
}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_beckon_takes(arguments):
    name, *rest = (own.replace("$(SHARD)", "0") for own in arguments)
    get_command(app).commands[name].make_context(name, rest)


@pytest.mark.parametrize("values", [{}, EVERYTHING, {"tls": {"enabled": False}, "venue": VENUE}])
def test_the_chart_renders_what_kubernetes_and_beckon_take(values, tmp_path):
    rendered = run(
        need("helm"),
        "template",
        "hall",
        DEPLOY / "helm/beckon",
        "--kube-version=1.30.0",
        "--values=-",
        input=json.dumps(values),
    )
    objects = {
        (own["kind"], own["metadata"]["name"]): own for own in yaml.safe_load_all(rendered) if own
    }
    for own in objects.values():
        if not own["apiVersion"].startswith(
            "monitoring."
        ):  # the operator's schemas are not Kubernetes'
            kubernetes_validate.validate(own, "1.30", strict=True)
        pod = own.get("spec", {}).get("template", {}).get("spec", {})
        for container in pod.get("containers", []) + pod.get("initContainers", []):
            if container["name"] != "proxy":
                assert_beckon_takes(
                    ["export"] * (container["name"] == "export") + container["args"]
                )
            claims = own["spec"].get("volumeClaimTemplates", [])
            volumes = {own["name"] for own in pod["volumes"]} | {
                own["metadata"]["name"] for own in claims
            }
            assert {mount["name"] for mount in container["volumeMounts"]} <= volumes
    assert (
        objects["ConfigMap", "hall-proxy"]["data"]["limits.lua"]
        == (DEPLOY / "haproxy/limits.lua").read_text()
    )
    if values:
        (file := tmp_path / "venue.yaml").write_text(
            objects["ConfigMap", "hall-gateway"]["data"]["venue.yaml"]
        )
        server = VenueFile(file).venue().server
        assert (server.address, bool(server.certs)) == ("hall-proxy:8001", "tls" not in values)
    if values is EVERYTHING:
        assert {"ServiceMonitor", "HorizontalPodAutoscaler", "StatefulSet"} <= {
            kind for kind, _ in objects
        }
        assert objects["PrometheusRule", "hall-monitoring"]["spec"]["groups"][0]["rules"]


def test_compose_passes_config_and_opens_only_loopback():
    env = os.environ | {"BECKON_USER": "1000:1000", "GRAFANA_PASSWORD": "x"}
    config = run(
        need("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format=json", env=env
    )
    services = json.loads(config)["services"]
    assert {port["host_ip"] for own in services.values() for port in own.get("ports", ())} == {
        "127.0.0.1"
    }
    assert_beckon_takes(services["gateway"]["command"])
    assert_beckon_takes(
        json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[1])
    )


def test_the_proxys_own_config_is_valid(certs):
    env = {"BECKON_LIMITS": DEPLOY / "haproxy/limits.lua", "BECKON_CERTS": certs / "server"}
    run(need("haproxy"), "-c", "-f", DEPLOY / "haproxy/haproxy.cfg", env=env)


def test_every_alert_has_a_test_that_passes_and_a_runbook_entry():
    folder = DEPLOY / "prometheus"
    run(need("promtool"), "test", "rules", folder / "rules.test.yml")
    run(need("promtool"), "check", "config", folder / "prometheus.yml")
    alerts = set(re.findall(r"alert: (\w+)", (folder / "rules.yml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", (folder / "rules.test.yml").read_text()))
    assert alerts == set(re.findall(r"(?m)^## (Beckon\w+)", (ROOT / "docs/runbook.md").read_text()))


def test_the_dashboards_and_the_venue_schema_are_as_generated(tmp_path):
    run(sys.executable, DEPLOY / "grafana/make_dashboards.py", tmp_path)
    kept = {file.name: file.read_text() for file in (DEPLOY / "grafana/dashboards").iterdir()}
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == kept
    assert json.loads(beckon("schema").stdout) == json.loads(
        (ROOT / "docs/venue.schema.json").read_text()
    )
