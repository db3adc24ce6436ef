"""Writes the dashboards into the folder that it is given. `make generated` runs it."""

import sys
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as looks
from grafana_foundation_sdk.models import dashboard as models

Panel = stat.Panel | timeseries.Panel
SOURCE = models.DataSourceRef(type_val="prometheus", uid="${source}")
GATEWAY = "beckon_gateway_"
CAMERA, SERVER = 'camera="$camera"', 'instance=~"$server"'


def rate(counter: str, by: str = "", where: str = "") -> str:
    return f"sum by ({by}) (rate({counter}{{{where}}}[$__rate_interval]))"


def quantile(share: float, histogram: str, by: str = "", where: str = "") -> str:
    buckets = rate(f"{histogram}_bucket", ", ".join(filter(None, [by, "le"])), where)
    return f"histogram_quantile({share}, {buckets})"


def percentiles(histogram: str, where: str) -> dict[str, str]:
    return {f"p{100 * own:g}": quantile(own, histogram, where=where) for own in (0.5, 0.95, 0.99)}


def query(legend: str, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(legend)


def graph(title: str, unit: str, queries: dict[str, str], span: int = 8) -> timeseries.Panel:
    legend = common.VizLegendOptions().display_mode(looks.LegendDisplayMode.LIST).show_legend(True)
    panel = timeseries.Panel().title(title).unit(unit).min(0).span(span).height(8).legend(legend)
    return panel.datasource(SOURCE).targets([query(*own) for own in queries.items()])


def lamps(title: str, legend: str, expression: str, span: int = 24) -> stat.Panel:
    """A named tile for each series: green at 1, and red below."""
    steps = [models.Threshold(value=None, color="red"), models.Threshold(value=1, color="green")]
    return (
        stat.Panel()
        .title(title)
        .span(span)
        .height(5)
        .datasource(SOURCE)
        .with_target(query(legend, expression).instant())
        .text_mode(looks.BigValueTextMode.NAME)
        .color_mode(looks.BigValueColorMode.BACKGROUND)
        .graph_mode(looks.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def choice(name: str, label: str, metric: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).query(f"label_values({metric}, {label})")
    return variable.datasource(SOURCE).refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)


def board(name: str, title: str, panels: list[Panel]) -> dashboard.Dashboard:
    made = dashboard.Dashboard(f"Beckon: {title}").uid(f"beckon-{name}").tags(["beckon"])
    made.refresh("10s").time("now-1h", "now")
    made.link(
        dashboard.DashboardLink("Beckon").type(models.DashboardLinkType.DASHBOARDS).tags(["beckon"])
    )
    made.with_variable(dashboard.DatasourceVariable("source").type("prometheus"))
    for number, panel in enumerate(panels, 1):
        made.with_panel(panel.id(number))
    return made


def venue() -> dashboard.Dashboard:
    cameras = lamps("Cameras", "{{camera}}", f"sort(max by (camera) ({GATEWAY}camera_up))", 18)
    to_camera = "/d/beckon-camera?var-camera=${__field.labels.camera}"
    cameras.override_by_regexp(
        ".*", [models.DynamicConfigValue("links", [{"title": "This camera", "url": to_camera}])]
    )
    shed, sent = (rate(f"{GATEWAY}frames_{kind}_total", "camera") for kind in ("shed", "sent"))
    slowest = quantile(0.95, f"{GATEWAY}delay_seconds", "camera")
    panels: list[Panel] = [
        cameras,
        lamps("Outputs", "{{output}}", f"min by (output) ({GATEWAY}output_up)", 6),
        graph("Cameras by state", "none", {"{{state}}": f"sum by (state) ({GATEWAY}camera_state)"}),
        graph("Delay, p95: the worst cameras", "s", {"{{camera}}": f"topk(5, {slowest})"}),
        graph(
            "Frames shed: the worst cameras",
            "percentunit",
            {"{{camera}}": f"topk(5, {shed} / {sent})"},
        ),
        graph(
            "Events a minute, by gesture",
            "none",
            {"{{gesture}}": f"60 * {rate(f'{GATEWAY}events_total', 'gesture')}"},
            12,
        ),
        graph(
            "Events a minute: the busiest cameras",
            "none",
            {"{{camera}}": f"topk(8, 60 * {rate(f'{GATEWAY}events_total', 'camera')})"},
            12,
        ),
        graph(
            "Events waiting", "none", {"{{output}}": f"sum by (output) ({GATEWAY}output_backlog)"}
        ),
        graph(
            "Deliveries a minute",
            "none",
            {"{{output}} {{fate}}": f"60 * {rate(f'{GATEWAY}deliveries_total', 'output, fate')}"},
        ),
        graph(
            "Reconnections a minute",
            "none",
            {"to a {{peer}}": f"60 * {rate(f'{GATEWAY}reconnects_total', 'peer')}"},
        ),
    ]
    return board("venue", "venue", panels)


def camera() -> dashboard.Dashboard:
    def own(counter: str, by: str = "") -> str:
        return rate(f"{counter}_total", by, CAMERA)

    frames = {kind: own(f"{GATEWAY}frames_{kind}") for kind in ("sent", "shed", "lost")}
    frames |= {
        "decoded": own("beckon_camera_frames_decoded"),
        "examined": own("beckon_camera_looks"),
    }
    panels: list[Panel] = [
        graph(
            "State", "none", {"{{state}}": f"max by (state) ({GATEWAY}camera_state{{{CAMERA}}})"}
        ),
        graph("Frames a second", "none", frames),
        graph(
            "Frames a second, by server",
            "none",
            {"{{instance}}": own("beckon_camera_frames", "instance")},
        ),
        graph("Delay", "s", percentiles(f"{GATEWAY}delay_seconds", CAMERA)),
        graph("Round trip", "s", percentiles(f"{GATEWAY}round_trip_seconds", CAMERA)),
        graph(
            "Reconnections a minute",
            "none",
            {"to the {{peer}}": f"60 * {own(f'{GATEWAY}reconnects', 'peer')}"},
        ),
        graph(
            "Gate duty",
            "percentunit",
            {"open": f"{own('beckon_camera_open_looks')} / {own('beckon_camera_looks')}"},
        ),
        graph("Hand size, px", "none", {"hand": f"max(beckon_camera_hand_pixels{{{CAMERA}}})"}),
        graph(
            "Chosen patch, looks a second",
            "none",
            {"{{patch}}": own("beckon_camera_patch_looks", "patch")},
        ),
        graph(
            "Events a minute",
            "none",
            {"{{gesture}}": f"60 * {own(f'{GATEWAY}events', 'gesture')}"},
            24,
        ),
    ]
    return board("camera", "one camera", panels).with_variable(
        choice("camera", "camera", f"{GATEWAY}camera_up")
    )


def servers() -> dashboard.Dashboard:
    def own(counter: str, by: str = "") -> str:
        return rate(f"{counter}_total", by, SERVER)

    def level(gauge: str, by: str = "instance") -> str:
        return f"sum by ({by}) ({gauge}{{{SERVER}}})"

    frames = {
        kind or "received": own(f"beckon_frames_{kind}".rstrip("_"))
        for kind in ("", "decoded", "shed", "lost")
    }
    stream, gpu, on_gpu = (
        f'model="stream", {SERVER}',
        "instance, gpu_uuid",
        "{{instance}} {{gpu_uuid}}",
    )
    batch = " / ".join(
        rate(f"nv_inference_{name}", "instance", stream) for name in ("count", "exec_count")
    )
    panels: list[Panel] = [
        lamps("Servers", "{{instance}}", level("beckon_server_working")),
        graph(
            "Busy fraction",
            "percentunit",
            {"{{instance}} {{stage}}": own("beckon_busy_seconds", "instance, stage")},
        ),
        graph(
            "Cameras",
            "none",
            {
                "{{instance}}": level("beckon_live_cameras"),
                "{{instance}} admits": level("beckon_camera_limit"),
            },
        ),
        graph("Frames a second", "none", frames),
        graph("Cores spent, by step", "none", {"{{step}}": own("beckon_work_seconds", "step")}),
        graph(
            "One step, p95",
            "s",
            {"{{step}}": quantile(0.95, "beckon_step_seconds", "step", SERVER)},
        ),
        graph("Frame age", "s", percentiles("beckon_frame_age_seconds", SERVER)),
        graph("Requests in a batch", "none", {"{{instance}}": batch}),
        graph("Events a minute", "none", {"{{timing}}": f"60 * {own('beckon_events', 'timing')}"}),
        graph("Restarts", "none", {"{{instance}}": level("beckon_server_restarts_total")}),
        graph("GPU use", "percentunit", {on_gpu: level("nv_gpu_utilization", gpu)}),
        graph(
            "GPU memory",
            "percentunit",
            {
                on_gpu: " / ".join(
                    level(f"nv_gpu_memory_{own}_bytes", gpu) for own in ("used", "total")
                )
            },
        ),
        graph("GPU power", "watt", {on_gpu: level("nv_gpu_power_usage", gpu)}),
    ]
    chosen = choice("server", "instance", "beckon_server_working").multi(True).include_all(True)
    return board("servers", "servers and GPUs", panels).with_variable(chosen)


if __name__ == "__main__":
    for make in (venue, camera, servers):
        text = JSONEncoder(sort_keys=True, indent=1).encode(make().build())
        Path(sys.argv[1], f"{make.__name__}.json").write_text(f"{text}\n", "utf-8")
