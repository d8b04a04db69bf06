"""Fuses clouds, depth and touch into a surface."""

from functools import partial

from vfc_gpis_ros.nodes.pipeline_node import serve
from vfc_gpis_ros.nodes.process import run
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline


def main() -> None:
    run(SurfacePipeline.name, partial(serve, SurfacePipeline))


if __name__ == "__main__":
    main()
