"""One run of the benchmark, and the figures that follow from it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from statistics import median

from vrd_depth_ros.backends import BackendError, open_runner
from vrd_depth_ros.backends.runner import NetworkRunner
from vrd_depth_ros.core.arrays import Pixels
from vrd_depth_ros.evaluation.report import Report
from vrd_depth_ros.model.bundle import open_bundle
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.tools.benchmark import interfaces, stages, turns, yardsticks
from vrd_depth_ros.tools.benchmark.cases import CROWDS, HEADLINE, LARGER, Case, Timing
from vrd_depth_ros.tools.benchmark.measuring import isolated, percentiles

Timer = Callable[[Settings, Pixels, Sequence[Case], int], list[Timing]]
INTERFACES: dict[str, Timer] = {
    "messages": stages.time_messages,
    "python": interfaces.time_python,
    "replay": interfaces.time_replay,
    "live": interfaces.time_live,
}
Timings = dict[str, dict[Case, Timing]]
RATIOS = {
    turns.PEER: "times_faster_than_peer",
    "against_frame": "times_faster_than_it",
    "1080p": "1080p_over_vga",
}


def run_benchmark(
    settings: Settings,
    plan: Mapping[str, Sequence[Case]],
    frames: int,
    peer: bool = True,
    against: str = "",
    progress: Callable[[str], None] = lambda _: None,
) -> Report:
    """Time the cases of each interface in the plan, then the yardsticks and another bundle."""
    report = Report()
    bundle = open_bundle(settings.model)
    rival = open_bundle(against) if against else None
    runner = open_runner(bundle, settings.backend, settings.precision, settings.threads, slots=1)
    with closing(runner):
        width, height = bundle.manifest.input_size
        report.figures |= {
            "backend": runner.description,
            "model": f"{bundle.manifest.preset} at {width}x{height}",
            "cores": len(os.sched_getaffinity(0)),
            "frames_per_case": frames,
        }
        settings = replace(settings, backend=runner.name)
        photograph = runner.runtime.reference.image[0]
        timings: Timings = {}
        for name, cases in plan.items():
            if reason := _unavailable(name):
                report.figures[f"{name}_not_timed"] = reason
                continue
            progress(f"Timing the {name} interface")
            results = isolated(INTERFACES[name], settings, photograph, cases, frames)
            timings[name] = dict(zip(cases, results, strict=True))
        _add_timings(report, timings)
        began = time.monotonic()
        ready = isolated(interfaces.first_graph_at, settings, photograph)
        report.figures["warm_start_s"] = ready - began
        fastest = ""
        if peer:
            progress("Timing the peer and the arithmetic ceiling")
            try:
                fastest = _add_yardsticks(report, runner, frames)
            except BackendError as error:
                report.figures["peer_not_timed"] = str(error)
    planned = {case for cases in plan.values() for case in cases}
    if HEADLINE not in planned:
        return report
    entrants = {"frame": (settings, HEADLINE)}
    if LARGER in planned:
        entrants["1080p"] = (settings, LARGER)
    if rival:
        with closing(open_runner(rival, runner.name, "auto", settings.threads, 1)) as other:
            report.figures["against"] = f"{rival.manifest.preset}, {other.precision.upper()}"
        entrants["against_frame"] = (replace(settings, model=against, precision="auto"), HEADLINE)
    if fastest or len(entrants) > 1:
        progress("Timing in turns what the ratios compare")
        medians, achieved = isolated(turns.time_in_turns, entrants, fastest, photograph, frames)
        report.figures |= {f"{name}_ms": value for name, value in medians.items()}
        report.figures |= {
            ratio: medians[name] / medians["frame"]
            for name, ratio in RATIOS.items()
            if name in medians
        }
        if achieved:
            ratio = medians[turns.PEER] / medians[turns.MOVING]
            report.figures |= {"moving_frame": achieved, "moving_times_faster_than_peer": ratio}
    return report


def _unavailable(interface: str) -> str:
    has_ros = stages.ros_messages_available()
    if interface == "live" and not has_ros:
        return "needs ROS 2, vision_msgs and this package's messages; source the workspace"
    needs_rosbags = interface == "replay" or (interface == "messages" and not has_ros)
    return "needs rosbags" if needs_rosbags and not find_spec("rosbags") else ""


def _add_timings(report: Report, timings: Timings) -> None:
    report.tables["frames"] = [
        {"interface": name, **vars(case), **percentiles(timing.frames_ms)}
        | {"frames": len(timing.frames_ms), "peak_mb": round(timing.peak_mb)}
        for name, by_case in timings.items()
        for case, timing in by_case.items()
    ]
    for by_case in timings.values():
        report.figures |= by_case[HEADLINE].figures if HEADLINE in by_case else {}
    for name in ("replay", "live"):
        if {HEADLINE, LARGER} <= timings.get(name, {}).keys():
            small, large = timings[name][HEADLINE], timings[name][LARGER]
            report.figures |= {
                f"{name}_1080p_over_vga": median(large.frames_ms) / median(small.frames_ms),
                f"{name}_1080p_peak_mb": round(large.peak_mb),
            }
    staged = timings.get("messages", {})
    report.tables["stages"] = [
        {**vars(case), "stage": stage, **percentiles(times)}
        for case, timing in staged.items()
        for stage, times in timing.stages_ms.items()
    ]
    if headline := staged.get(HEADLINE):
        networks = (stages.IMAGE_NETWORK, stages.RELATION_NETWORK)
        inside = sum(sum(headline.stages_ms[name]) for name in networks)
        report.figures["outside_networks_percent"] = 100 * (1 - inside / sum(headline.frames_ms))
    for objects in (HEADLINE.objects, *CROWDS):
        if timing := staged.get(replace(HEADLINE, objects=objects)):
            times = timing.stages_ms[stages.DETECTIONS_TO_GRAPH]
            report.figures[f"detections_to_graph_{objects}_objects_ms"] = median(times)


def _add_yardsticks(report: Report, runner: NetworkRunner, frames: int) -> str:
    """Add the peer and the ceiling, and return the peer's fastest precision."""
    peer = yardsticks.time_peer(runner.runtime, frames)
    ceilings = yardsticks.ceilings(runner.runtime)
    report.tables["peer"] = [{"precision": p, **percentiles(times)} for p, times in peer.items()]
    report.tables["ceiling"] = [{"precision": p, "gflops": round(g)} for p, g in ceilings.items()]
    encode = yardsticks.time_image_network(runner, frames)
    gflops = float(runner.runtime.reference.image_flops[0]) / median(encode) / 1e6
    report.figures |= {
        "image_network_gflops": round(gflops),
        "share_of_ceiling_percent": 100 * gflops / ceilings[runner.precision],
    }
    return min(peer, key=lambda precision: median(peer[precision]))
