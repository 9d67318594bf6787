"""Measures each area side by side with its baseline, and prints the ratios with their targets."""

import argparse
import importlib
import os
import platform
import sys
from pathlib import Path

from chart import draw
from harness import Ratio, open_bench


def describe(ratio: Ratio) -> str:
    figures = f"{ratio.ours:9.2f} /{ratio.baseline:9.2f} {ratio.unit:3} = {ratio.value:6.2f}"
    if ratio.target is None:
        return f"  {ratio.name:52}{figures}"
    target = f"{'>=' if ratio.at_least else '<='} {ratio.target:g}"
    return f"  {ratio.name:52}{figures}   target {target:8} {'met' if ratio.met else 'MISSED'}"


def main() -> int:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    areas = [path.stem.removeprefix("bench_") for path in files]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of: {', '.join(areas)}")
    parser.add_argument("--chart", type=Path, help="draw the area `peers` into this SVG file")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(areas):
        parser.error(f"no area named {', '.join(unknown)}; there are: {', '.join(areas)}")

    build = options.build.resolve()
    chart = options.chart and options.chart.resolve()
    modules = {area: importlib.import_module(f"bench_{area}") for area in options.areas or areas}
    print(f"{platform.system()} {platform.release()}, {os.cpu_count()} cores; medians")
    all_met = True
    for area, module in modules.items():
        print(area)
        ratios = []
        with open_bench(build) as bench:
            for ratio in module.measure(bench):
                print(describe(ratio), flush=True)
                ratios.append(ratio)
        all_met &= all(ratio.met for ratio in ratios)
        if chart and area == "peers" and ratios:
            chart.write_text(draw("Time to run /bin/true (shorter is better)", ratios))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
